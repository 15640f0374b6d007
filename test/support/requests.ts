/** Sends JSON, and gives the status with the parsed reply. `as` is a bearer token, or headers. */
export async function call(node: { url: string }, request: string, body?: unknown, as: string | object = {}) {
  const [method, path] = request.split(" ");
  const headers = typeof as === "string" ? { authorization: `Bearer ${as}` } : as;
  const response = await fetch(node.url + path, {
    method,
    redirect: "manual",
    headers: { "content-type": "application/json", ...headers },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  const isJson = /^application\/json\b/.test(response.headers.get("content-type") ?? "");
  return {
    status: response.status,
    headers: response.headers,
    body: await (isJson ? response.json() : response.text()),
  };
}

/** A token in the settings for each role, named after it. */
export const TOKENS = Object.fromEntries(
  ["ingest", "viewer", "reviewer", "admin"].map((role) => [role, `token-of-the-${role}-role`]),
);
export const TOKEN_AUTH = { tokens: Object.entries(TOKENS).map(([role, token]) => ({ name: role, role, token })) };
