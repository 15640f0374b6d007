import { get } from "node:http";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { APPROVER, APPROVER_AUTH } from "../../../test/support/approvals.js";
import { writewatch } from "../../../test/support/cli.js";
import { freshDatabase, needPostgres } from "../../../test/support/postgres.js";
import { call, TOKEN_AUTH, TOKENS } from "../../../test/support/requests.js";
import { startNode } from "../../../test/support/service.js";
import { listRoutes } from "../routes.js";
import { checkExposure } from "./guard.js";
import { AuthSettings } from "./settings.js";

const postgres = await needPostgres("access");
const nameOf = ({ method, path }) => `${method.toUpperCase()} ${path}`;

describe.skipIf(!postgres)("with a login", () => {
  let node: Awaited<ReturnType<typeof startNode>>;
  let other: typeof node;
  let storeUrl: string;
  beforeAll(async () => {
    storeUrl = await freshDatabase();
    node = await startNode({ storeUrl, auth: APPROVER_AUTH });
    other = await startNode({ storeUrl, auth: { required: true }, publicUrl: "https://watch.example" });
  });
  afterAll(() => Promise.all([node.stop(), other.stop()]));

  const issue = async (name, role, more = {}) =>
    (await call(node, "POST /api/v1/tokens", { name, role, ...more }, TOKENS.admin)).body.token;
  const signIn = async (at, token) => (await call(at, "POST /api/v1/session", { token })).headers.getSetCookie()[0];

  test.each([
    ["nobody", undefined, []],
    ["an unknown token", "ww_unknown", []],
    ["ingest", TOKENS.ingest, ["ingest"]],
    ["viewer", TOKENS.viewer, ["viewer"]],
    ["reviewer", TOKENS.reviewer, ["viewer", "reviewer"]],
    ["approver", APPROVER, ["viewer", "approver"]],
    ["admin", TOKENS.admin, ["ingest", "viewer", "reviewer", "approver", "admin"]],
  ])("every route admits or refuses %s as its role says", async (_who, token, admitted) => {
    const refusal = admitted.length === 0 ? 401 : 403;
    const [seen, wanted] = [{}, {}];
    for (const route of listRoutes(node)) {
      const { status } = await call(
        node,
        nameOf(route).replace(/:\w+/g, "1"),
        route.method === "post" ? {} : undefined,
        token,
      );
      seen[nameOf(route)] = status === 401 || status === 403 || status >= 500 ? status : "admitted";
      wanted[nameOf(route)] = route.role === "public" || admitted.includes(route.role) ? "admitted" : refusal;
    }
    expect(seen).toEqual(wanted);
  });

  test("only probes and sign-in are public, agents only send and ask the gate, and viewers change nothing", () => {
    const open = (role) =>
      listRoutes(node)
        .filter((route) => route.role === role)
        .map(nameOf)
        .sort();
    expect(open("public")).toEqual([
      "DELETE /api/v1/session",
      "GET /api/v1/session",
      "GET /auth/callback",
      "GET /auth/login",
      "GET /healthz",
      "GET /openapi.json",
      "GET /readyz",
      "POST /api/v1/session",
    ]);
    expect(open("ingest").filter((name) => !name.startsWith("POST"))).toEqual([
      "GET /api/v1/gate/approvals/:id",
      "GET /api/v1/gate/earlier",
      "GET /api/v1/gate/rules",
    ]);
    expect(open("viewer").filter((name) => !name.startsWith("GET"))).toEqual([]);
    expect(open("admin")).toEqual(expect.arrayContaining(["POST /api/v1/tokens", "POST /api/v1/audit/erase"]));
  });

  test("a refusal of spans is a google.rpc.Status in the request's type", async () => {
    expect(await call(node, "POST /v1/traces", {})).toMatchObject({ status: 401, body: { message: /Bearer/ } });
    const binary = await call(node, "POST /v1/traces", "", { "content-type": "application/x-protobuf" });
    expect([binary.status, binary.headers.get("content-type")]).toEqual([401, "application/x-protobuf"]);
  });

  test("a token works on every node until it is revoked, is stored only as a hash, and is audited", async () => {
    const token = await issue("dashboard", "viewer");
    const cookie = (await signIn(node, token)).split(";")[0];
    expect((await call(other, "GET /api/v1/runs", undefined, token)).status).toBe(200);
    expect((await call(node, "GET /api/v1/runs", undefined, { cookie })).status).toBe(200);

    const revoked = await call(node, "DELETE /api/v1/tokens/dashboard", undefined, TOKENS.admin);
    expect(revoked.body).toMatchObject({ createdBy: "token:admin", lastUsedAt: expect.any(String) });
    expect((await call(other, "GET /api/v1/runs", undefined, token)).status).toBe(401);
    expect((await call(node, "GET /api/v1/runs", undefined, { cookie })).status).toBe(401);

    const { db } = node;
    const entries = await db.query("SELECT actor, payload FROM audit_entries WHERE kind = 'token' ORDER BY id");
    expect(entries.map(({ actor, payload }) => [actor, JSON.parse(payload).action])).toEqual([
      ["token:admin", "created"],
      ["token:admin", "revoked"],
    ]);
    const stored = JSON.stringify([entries, await db.query("TABLE api_tokens"), await db.query("TABLE sessions")]);
    expect(stored).not.toContain(token);
    expect(stored).not.toContain(cookie.split("=")[1]);
  });

  test("an expired token is refused, and a name is never used twice", async () => {
    const token = await issue("brief", "viewer", { expiresIn: "1ms" });
    await expect.poll(async () => (await call(node, "GET /api/v1/runs", undefined, token)).status).toBe(401);
    for (const name of ["brief", "admin"]) {
      const again = await call(node, "POST /api/v1/tokens", { name, role: "viewer" }, TOKENS.admin);
      expect(again).toMatchObject({ status: 400, body: { error: expect.stringContaining("another name") } });
    }
  });

  test("a session changes things only from the console's own origin, and ends at sign-out", async () => {
    const cookie = (await signIn(node, TOKENS.reviewer)).split(";")[0];
    const silence = { rule: "a", reason: "deploy", duration: "1h" };
    const post = async (headers) => (await call(node, "POST /api/v1/silences", silence, { cookie, ...headers })).status;
    expect(await post({ origin: node.url })).toBe(200);
    expect(await post({})).toBe(403);
    expect(await post({ origin: "null" })).toBe(403);
    expect(await post({ origin: "https://other.example" })).toBe(403);
    await call(node, "DELETE /api/v1/session", undefined, { cookie, origin: node.url });
    expect(await post({ origin: node.url })).toBe(401);
  });

  test("behind HTTPS the cookie is secure and bound to the host, and an ingest token gets none", async () => {
    const cookie = await signIn(other, await issue("person", "viewer"));
    expect(cookie).toMatch(/^__Host-writewatch_session=.*; HttpOnly; Secure; SameSite=Lax$/);
    expect(await signIn(node, TOKENS.ingest)).toBeUndefined();
  });

  test("`tokens` makes the first admin in the store, and then works through the API", async () => {
    const first = await writewatch(["tokens", "create", "first", "--role", "admin", "--store-url", storeUrl]);
    const remote = (...args) =>
      writewatch(["tokens", ...args, "--url", other.url], { env: { WRITEWATCH_TOKEN: first.stdout } });
    expect((await remote("list")).stdout).toMatch(/^first +admin .* in force$/m);
    expect(await remote("revoke", "first")).toMatchObject({ status: 2, stderr: expect.stringContaining("last admin") });
    await issue("second", "admin");
    expect((await remote("revoke", "first")).status).toBe(0);
    expect(await remote("list")).toMatchObject({ status: 2, stderr: expect.stringContaining("Set WRITEWATCH_TOKEN") });
  });
});

describe.skipIf(!postgres)("with no login", () => {
  test("a foreign Host or Origin is refused, on the API and on the console", async () => {
    const node = await startNode();
    onTestFinished(node.stop);
    const status = (path, headers) =>
      new Promise((resolve) => get(node.url + path, { headers }, (response) => resolve(response.resume().statusCode)));
    const { port } = new URL(node.url);
    expect(await status("/api/v1/runs", { host: `localhost:${port}`, origin: `http://localhost:${port}` })).toBe(200);
    for (const path of ["/api/v1/runs", "/runs"]) {
      expect(await status(path, { host: `other.example:${port}` })).toBe(403);
      expect(await status(path, { host: "127.0.0.1.other.example" })).toBe(403);
      expect(await status(path, { origin: "https://other.example" })).toBe(403);
      expect(await status(path, { origin: "http://localhost:1" })).toBe(403);
    }
  });
});

test("with no login, only a loopback address may be listened on", () => {
  const check =
    (host, auth = {}) =>
    () =>
      checkExposure(host, { auth: AuthSettings.parse(auth) });
  for (const host of ["0.0.0.0", "::", "127.example"]) expect(check(host)).toThrow(/no login is set up/);
  for (const host of ["127.0.0.1", "::1", "localhost"]) expect(check(host)).not.toThrow();
  expect(check("0.0.0.0", TOKEN_AUTH)).not.toThrow();
});

test.each([
  [{ tokens: [{ name: "a", role: "admin", token: "short" }] }, /at least 16/],
  [{ oidc: { issuer: "http://id.example", clientId: "a", defaultRole: "viewer" } }, /https/],
  [{ oidc: { issuer: "https://id.example", clientId: "a" } }, /nobody could sign in/],
])("unsafe or useless settings are refused: %j", (auth, message) => {
  expect(() => AuthSettings.parse(auth)).toThrow(message);
});
