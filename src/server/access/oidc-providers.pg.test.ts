// Stand-ins that behave as particular providers do, by their documentation and their users' reports.
import { once } from "node:events";
import express from "express";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { needPostgres } from "../../../test/support/postgres.js";
import { startNode } from "../../../test/support/service.js";

const [ID, SECRET] = ["12-ab.apps.example.com", "GOCSPX-a_b"];
const jwt = (claims) =>
  [{ alg: "RS256" }, claims, "unchecked"]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
const basic = (request) => request.get("authorization") === `Basic ${btoa(`${ID}:${SECRET}`)}`;
const post = ({ body }) => body.client_id === ID && body.client_secret === SECRET;

describe.skipIf(!(await needPostgres("OIDC providers")))("signing in", () => {
  let [server, node, issuer, provider] = [];
  beforeAll(async () => {
    const app = express().use(express.urlencoded());
    app.get("/.well-known/openid-configuration", (_, response) => {
      const endpoints = {
        authorization_endpoint: `${issuer}/auth`,
        token_endpoint: `${issuer}/token`,
        userinfo_endpoint: `${issuer}/me`,
      };
      response.json({
        issuer,
        ...endpoints,
        token_endpoint_auth_methods_supported: provider.lists ?? ["client_secret_post", "client_secret_basic"],
      });
    });
    app.post("/token", (request, response) => {
      if (!(provider.takes ?? basic)(request)) return response.status(401).json({ error: "invalid_client" });
      const now = Math.floor(Date.now() / 1000);
      const claims = { iss: issuer, sub: "7", aud: ID, iat: now, exp: now + 60, nonce: request.body.code };
      const access = provider.access ? jwt({ ...claims, ...provider.access }) : "opaque";
      response.json({ token_type: "Bearer", access_token: access, id_token: jwt({ ...claims, ...provider.claims }) });
    });
    app.get("/me", (_, response) => response.status(403).json({}));
    server = app.listen(0, "127.0.0.1");
    await once(server, "listening");
    issuer = `http://127.0.0.1:${server.address().port}`;
    node = await startNode({
      auth: { oidc: { issuer, clientId: ID, clientSecret: SECRET, roles: { admin: ["ops"] } } },
    });
  });
  afterAll(() => Promise.all([node.stop(), server.close()]));

  /** Gives who is signed in, or else why nobody is. */
  async function signIn() {
    const cookieOf = (response) =>
      response.headers
        .getSetCookie()
        .map((line) => line.split(";")[0])
        .join("; ");
    const start = await fetch(`${node.url}/auth/login`, { redirect: "manual" });
    const asked = new URL(start.headers.get("location")).searchParams;
    const back = new URLSearchParams({ code: asked.get("nonce"), state: asked.get("state") });
    const end = await fetch(`${node.url}/auth/callback?${back}`, {
      redirect: "manual",
      headers: { cookie: cookieOf(start) },
    });
    const session = await fetch(`${node.url}/api/v1/session`, { headers: { cookie: cookieOf(end) } });
    return (
      (await session.json()).principal ?? new URL(end.headers.get("location"), node.url).searchParams.get("sign_in")
    );
  }

  const member = { email: "a@example.com", groups: ["ops"] };
  const admin = { name: "a@example.com", role: "admin" };
  test.each([
    ["Basic credentials are not decoded", { claims: member }, admin],
    ["both ways are listed, and the client was registered for POST", { claims: member, takes: post }, admin],
    ["only POST is listed, and Basic is wanted", { claims: member, lists: ["client_secret_post"] }, admin],
    ["the secret is wrong", { claims: member, takes: () => false }, "client"],
    [
      "nested roles are only in the access token",
      { rolesClaim: "realm_access.roles", access: { realm_access: { roles: ["ops"] } } },
      { name: "7", role: "admin" },
    ],
    ["the access token is someone else's", { access: { sub: "8", groups: ["ops"] } }, "no_role"],
    [
      "there is no email, and userinfo refuses",
      { claims: { preferred_username: "a", groups: ["ops"] } },
      { name: "a (7)", role: "admin" },
    ],
    ["there are too many groups to send", { claims: { _claim_names: { groups: "src1" } } }, "too_many_groups"],
  ])("where %s", async (_, behaviour, outcome) => {
    provider = behaviour;
    node.access.auth.oidc.rolesClaim = behaviour.rolesClaim ?? "groups";
    expect(await signIn()).toEqual(outcome);
  });
});
