// For commands that take `--url`: they ask a running monitor, since an embedded store admits one process.
import { InputError, messageOf } from "./errors.js";

export interface ApiClient {
  get<Reply>(path: string): Promise<Reply>;
  post<Reply>(path: string, body?: unknown): Promise<Reply>;
  delete<Reply>(path: string): Promise<Reply>;
  /** For a reply that is not JSON, or is read as a stream. Like the others, it throws unless the status is 2xx. */
  request(method: string, path: string, body?: unknown): Promise<Response>;
}

/** Paths start with a slash. A refusal (4xx) is an InputError. */
export function apiClient(url: string, token: string | undefined = process.env.WRITEWATCH_TOKEN): ApiClient {
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw new InputError("--url: expected an http:// or https:// URL");
  if (token && !/^[!-~]+$/.test(token.trim())) throw new InputError("WRITEWATCH_TOKEN does not hold a token");
  const base = url.replace(/\/+$/, "");

  async function request(method: string, path: string, body?: unknown): Promise<Response> {
    const response = await fetch(base + path, {
      method,
      headers: { "content-type": "application/json", ...(token ? { authorization: `Bearer ${token.trim()}` } : {}) },
      body: body === undefined ? undefined : JSON.stringify(body),
    }).catch((cause) => {
      throw new Error(`cannot reach the monitor at ${base}: ${messageOf(cause.cause ?? cause)}`, { cause });
    });
    if (response.ok) return response;
    const reply = (await response.json().catch(() => undefined)) as { error?: string } | undefined;
    const hint = response.status === 401 ? ". Set WRITEWATCH_TOKEN to an API token" : "";
    const message = `${base} answered ${response.status}: ${reply?.error ?? response.statusText}${hint}`;
    throw response.status < 500 ? new InputError(message) : new Error(message);
  }

  async function json<Reply>(method: string, path: string, body?: unknown): Promise<Reply> {
    const response = await request(method, path, body);
    if (!response.headers.get("content-type")?.includes("json")) {
      throw new InputError(`${base} did not answer with JSON. Is it a Writewatch monitor?`);
    }
    return (await response.json()) as Reply;
  }

  return {
    get: (path) => json("GET", path),
    post: (path, body) => json("POST", path, body),
    delete: (path) => json("DELETE", path),
    request,
  };
}
