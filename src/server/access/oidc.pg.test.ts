import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import type { Server } from "node:http";
import Provider from "oidc-provider";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { freshDatabase, needPostgres } from "../../../test/support/postgres.js";
import { startNode } from "../../../test/support/service.js";
import { freePort } from "../../../test/support/tools.js";
import { principalOf } from "./oidc.js";
import { AuthSettings } from "./settings.js";

/** As much of a browser as signing in takes: cookies, redirects, and the provider's two forms. */
function browser() {
  const cookies = new Map();
  const header = () => [...cookies].map((pair) => pair.join("=")).join("; ");
  async function request(url, init = {}) {
    const response = await fetch(url, {
      ...init,
      redirect: "manual",
      headers: { cookie: header(), origin: new URL(url).origin },
    });
    for (const line of response.headers.getSetCookie()) cookies.set(...line.split(";")[0].split(/=(.*)/, 2));
    return response;
  }
  const follow = async (url, init) => new URL((await request(url, init)).headers.get("location"), url);
  return {
    request,
    follow,
    post: (url, body) =>
      fetch(url, {
        method: "POST",
        headers: { cookie: header(), origin: new URL(url).origin, "content-type": "application/json" },
        body: JSON.stringify(body),
      }),
    json: async (url) => (await request(url)).json(),
    /** Goes through the provider as `login`, and gives the address that it sends the browser back to. */
    async visitProvider(start, login) {
      let url = await follow(start);
      const prompts = ["login", "consent"];
      while (url.pathname !== "/auth/callback") {
        const asks = url.pathname.startsWith("/interaction/");
        const form = asks && { method: "POST", body: new URLSearchParams({ prompt: prompts.shift(), login }) };
        url = await follow(url, form || {});
      }
      return url;
    },
  };
}

describe.skipIf(!(await needPostgres("OIDC sign-in")))("signing in through a provider", () => {
  let server: Server;
  let first: Awaited<ReturnType<typeof startNode>>;
  let second: typeof first;
  let oidc: Record<string, unknown>;
  beforeAll(async () => {
    const [port, providerPort, storeUrl] = [await freePort(), await freePort(), await freshDatabase()];
    const publicUrl = `http://127.0.0.1:${port}`;
    const secret = "a secret/with+signs";
    oidc = {
      issuer: `http://127.0.0.1:${providerPort}`,
      clientId: "writewatch",
      clientSecret: secret,
      roles: { admin: ["platform"], reviewer: ["support"], approver: ["finance"] },
    };
    server = new Provider(oidc.issuer, {
      clients: [{ client_id: "writewatch", client_secret: secret, redirect_uris: [`${publicUrl}/auth/callback`] }],
      jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
      pkce: { required: () => true },
      claims: { email: ["email"], profile: ["groups"] },
      findAccount: (_, sub) => ({
        accountId: sub,
        claims: () => ({ sub, email: `${sub}@example.com`, groups: sub.split("-") }),
      }),
    }).listen(providerPort, "127.0.0.1");
    await once(server, "listening");
    first = await startNode({ port, publicUrl, storeUrl, auth: { oidc } });
    second = await startNode({ publicUrl, storeUrl, auth: { oidc } });
  });
  afterAll(async () => {
    server.close().closeAllConnections();
    await Promise.all([first.stop(), second.stop()]);
  });

  const principal = async (person, node = first) => (await person.json(`${node.url}/api/v1/session`)).principal;

  test.each([
    ["support", "reviewer"],
    ["support-platform", "admin"],
  ])("groups %s give the role %s, whichever node starts, finishes and serves", async (login, role) => {
    const person = browser();
    const back = await person.visitProvider(
      `${second.url}/auth/login?next=${encodeURIComponent("/runs/a%2Fb?x=1")}`,
      login,
    );
    expect((await person.follow(back)).href).toBe(`${first.url}/runs/a%2Fb?x=1`);
    expect(await principal(person, second)).toEqual({ name: `${login}@example.com`, role });
    await first.db.query("UPDATE sessions SET expires_at = now()");
    expect(await principal(person)).toBeNull();
  });

  test.each([
    ["support", 403, 404],
    ["finance", 404, 403],
    ["support-finance", 404, 404],
  ])("groups %s get %i for deciding an approval that is not there, and %i for a review", async (login, ...statuses) => {
    const person = browser();
    await person.follow(await person.visitProvider(`${first.url}/auth/login`, login));
    const decided = await person.post(`${first.url}/api/v1/approvals/1/decision`, { decision: "approved" });
    const reviewed = await person.post(`${first.url}/api/v1/runs/1/reviews`, { decision: "fixed" });
    expect([decided.status, reviewed.status]).toEqual(statuses);
  });

  test("someone whom no claim gives a role is not let in", async () => {
    const person = browser();
    const back = await person.visitProvider(`${first.url}/auth/login`, "sales");
    expect((await person.follow(back)).search).toBe("?sign_in=no_role");
    expect(await principal(person)).toBeNull();
  });

  test("a link outlasts a sign-in that fails, also one that took too long or was overtaken by another tab", async () => {
    const start = (link) => `${first.url}/auth/login?next=${encodeURIComponent(link)}`;
    const [person, other] = [browser(), browser()];
    const back = await person.visitProvider(start("/runs/a%2Fb?x=1#call"), "support");
    const kept = `${first.url}/runs/a%2Fb?x=1&sign_in=refused#call`;
    expect((await browser().follow(back)).href).toBe(kept);
    const later = await person.visitProvider(start("/rules"), "support");
    expect((await person.follow(back)).href).toBe(kept);
    expect((await person.follow(later)).href).toBe(`${first.url}/rules`);
    const long = `/runs/${"x".repeat(1000)}`;
    const refused = await other.follow(await other.visitProvider(start(long), "sales"));
    expect(refused.href).toBe(`${first.url}${long}?sign_in=no_role`);
  });

  test("after a sign-out, the provider is told to ask who is there", async () => {
    const person = browser();
    const prompt = async () => (await person.follow(`${first.url}/auth/login`)).searchParams.get("prompt");
    expect(await prompt()).toBeNull();
    await person.request(`${first.url}/api/v1/session`, { method: "DELETE" });
    expect(await prompt()).toBe("login");
    await person.follow(await person.visitProvider(`${first.url}/auth/login`, "support"));
    expect(await prompt()).toBeNull();
  });

  test("the provider's answer is good only in the browser that asked", async () => {
    const [person, stranger] = [browser(), browser()];
    const back = await person.visitProvider(`${first.url}/auth/login`, "platform");
    expect((await stranger.follow(back)).search).toBe("?sign_in=refused");
    await stranger.follow(`${first.url}/auth/login`);
    expect((await stranger.follow(back)).search).toBe("?sign_in=refused");
    expect(await principal(stranger)).toBeNull();
  });

  test.each(["//other.example", "/\\other.example", "https://other.example"])("next=%s leads home", async (next) => {
    const person = browser();
    const back = await person.visitProvider(`${first.url}/auth/login?next=${encodeURIComponent(next)}`, "support");
    expect((await person.follow(back)).href).toBe(`${first.url}/`);
  });

  test("a provider that is down stops neither the monitor nor its sign-in page", async () => {
    const node = await startNode({ auth: { oidc: { ...oidc, issuer: `http://127.0.0.1:${await freePort()}` } } });
    onTestFinished(node.stop);
    const back = await browser().follow(`${node.url}/auth/login?next=/incidents/7`);
    expect(back.href).toBe(`${node.url}/incidents/7?sign_in=provider`);
  });
});

test.each([
  [{ rolesClaim: "realm_access.roles" }, { realm_access: { roles: ["x"] } }, { name: "7", role: "admin" }],
  [{ rolesClaim: "https://shop.example/role" }, { "https://shop.example/role": "x" }, { name: "7", role: "admin" }],
  [{ defaultRole: "viewer" }, { email: "a@example.com", groups: ["xx"] }, { name: "a@example.com", role: "viewer" }],
  [
    { rolesClaim: "resource_access.a.b.roles" },
    { resource_access: { "a.b": { roles: ["x"] } } },
    { name: "7", role: "admin" },
  ],
  [
    { rolesClaim: "roles" },
    { preferred_username: "a@example.com", roles: ["x"] },
    { name: "a@example.com (7)", role: "admin" },
  ],
  [{ rolesClaim: "email" }, { email: "x", email_verified: false }, undefined],
])("with %j, the claims %j give %j", (settings, claims, principal) => {
  const { oidc } = AuthSettings.parse({
    oidc: { issuer: "https://id.example", clientId: "a", roles: { admin: ["x"] }, ...settings },
  });
  expect(principalOf(oidc, { sub: "7", ...claims })).toEqual(principal);
});
