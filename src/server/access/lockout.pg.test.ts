import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { freshStore, needPostgres } from "../../../test/support/postgres.js";
import { TOKEN_AUTH } from "../../../test/support/requests.js";
import { AuthSettings } from "./settings.js";
import { adminUntil, createToken, revokeToken } from "./tokens.js";

const DAY_MS = 86_400_000;

describe.skipIf(!(await needPostgres("admin tokens")))("revoking an admin token", () => {
  let db: Awaited<ReturnType<typeof freshStore>>;
  beforeAll(async () => {
    db = await freshStore();
  });
  beforeEach(() => db.script("DELETE FROM api_tokens"));
  afterAll(() => db.close());
  const store = (auth = { required: true }) => ({ db, auth: AuthSettings.parse(auth) });
  const create = (name, expiresIn = undefined, role = "admin") =>
    createToken(store(), { name, role, expiresIn }, "ann");
  const revoke = (name, auth = undefined) => revokeToken(store(auth), name, "ann");

  test("is refused unless another lasts at least as long", async () => {
    await Promise.all([
      create("first"),
      create("brief", DAY_MS),
      create("gone", -1),
      create("lesser", undefined, "reviewer"),
    ]);
    await expect(revoke("first")).rejects.toThrow("first is the last admin token that never expires");
    expect(await adminUntil(store())).toBeNull();
    await create("second");
    for (const name of ["first", "brief", "gone", "lesser"]) await revoke(name);
    await expect(revoke("second")).rejects.toThrow("last admin token");
  });

  test("lets tokens that expire take turns, and tells when the last one ends", async () => {
    const { expiresAt } = await create("old", DAY_MS);
    expect(await adminUntil(store())).toBe(expiresAt);
    await expect(revoke("old")).rejects.toThrow(`lasts until ${expiresAt}`);
    await create("new", 2 * DAY_MS);
    await revoke("old");
  });

  test("leaves one of many that are revoked at once", async () => {
    const names = ["a", "b", "c", "d", "e", "f"];
    await Promise.all(names.map((name) => create(name)));
    const results = await Promise.allSettled(names.map((name) => revoke(name)));
    expect(results.filter(({ status }) => status === "rejected")).toHaveLength(1);
    expect(await db.query("SELECT FROM api_tokens WHERE revoked_at IS NULL")).toHaveLength(1);
  });

  const oidc = (roles) => ({ oidc: { issuer: "https://id.example", clientId: "a", roles } });
  test.each([
    ["revoked", "no login", {}],
    ["revoked", "an admin in the settings", TOKEN_AUTH],
    ["revoked", "admins by single sign-on", oidc({ admin: ["ops"] })],
    ["kept", "only viewers by single sign-on", oidc({ viewer: ["ops"] })],
    ["kept", "only an agent in the settings", { tokens: TOKEN_AUTH.tokens.slice(0, 1) }],
  ])("the last one is %s with %s", async (outcome, _, auth) => {
    await create("only");
    expect(
      await revoke("only", auth).then(
        () => "revoked",
        () => "kept",
      ),
    ).toBe(outcome);
  });
});
