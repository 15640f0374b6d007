import { hash, randomBytes } from "node:crypto";
import { z } from "zod";
import { appendAudit } from "../../audit/entries.js";
import { FieldError, InputError } from "../../lib/errors.js";
import { Duration, Time } from "../../lib/time.js";
import { PRODUCTION } from "../../model/scope.js";
import type { Db, Sql } from "../../store/db.js";
import { lockKeys } from "../../store/lease.js";
import type { Principal, Role } from "../route.js";
import { type AuthSettings, hasLogin, RoleName, TokenName } from "./settings.js";
import { adminTokensEndMs, insertToken, markRevoked, presentToken, type StoredToken, selectTokens } from "./sql.js";

const TEN_YEARS_MS = 3650 * 86_400_000;

export const NewToken = z.strictObject({
  name: TokenName,
  role: RoleName,
  expiresIn: Duration.refine((ms) => ms <= TEN_YEARS_MS, "expected at most 3650d").optional(),
});
export type NewToken = z.infer<typeof NewToken>;

export const Token = z.object({
  name: z.string(),
  role: RoleName,
  createdBy: z.string().nullable().describe("Null for a token in the settings, which only they can revoke"),
  createdAt: Time.nullable(),
  expiresAt: Time.nullable(),
  lastUsedAt: Time.nullable(),
  revokedAt: Time.nullable(),
});
export type Token = z.infer<typeof Token>;

export const IssuedToken = Token.extend({ token: z.string().describe("Shown this once") });
export type IssuedToken = z.infer<typeof IssuedToken>;

export const TokenList = z.object({
  items: z.array(Token),
  adminUntil: Time.nullable().describe("When the last admin token expires, where no other way in as an admin is left"),
});
export type TokenList = z.infer<typeof TokenList>;

/** Where tokens are kept: some in the settings, the rest in the store. */
export interface TokenStore {
  db: Db;
  auth: AuthSettings;
}

export const newSecret = (): string => randomBytes(32).toString("base64url");

/** Secrets are long and random, so a fast hash is enough. Comparing digests also tells nothing by its timing. */
export const digestOf = (secret: string): string => hash("sha256", secret);

export async function holderOf({ db, auth }: TokenStore, digest: string): Promise<Principal | undefined> {
  const token = auth.tokens.find(({ token }) => digestOf(token) === digest) ?? (await presentToken(db, digest));
  return token && { name: `token:${token.name}`, role: token.role };
}

export async function createToken({ db, auth }: TokenStore, wanted: NewToken, actor: string): Promise<IssuedToken> {
  const { name, role, expiresIn } = wanted;
  const token = `ww_${newSecret()}`;
  const expiresAt = expiresIn === undefined ? null : new Date(Date.now() + expiresIn);
  return db.transaction(async (tx) => {
    const stored = await insertToken(tx, { name, role, expiresAt, createdBy: actor }, digestOf(token));
    if (!stored || auth.tokens.some((fixed) => fixed.name === name)) {
      throw new FieldError({ name: `there is or was a token named ${name}. Choose another name` });
    }
    return { ...(await record(tx, "created", stored, actor)), token };
  });
}

/** When the last way in as an admin ends. One in the settings never does. */
async function adminAccessEndMs(sql: Sql, auth: AuthSettings): Promise<number> {
  const { tokens, oidc } = auth;
  const bySignOn = oidc && (oidc.roles.admin.length > 0 || oidc.defaultRole === "admin");
  return !hasLogin(auth) || bySignOn || tokens.some(({ role }) => role === "admin") ? Infinity : adminTokensEndMs(sql);
}

export async function adminUntil({ db, auth }: TokenStore): Promise<string | null> {
  const endMs = await adminAccessEndMs(db, auth);
  return Number.isFinite(endMs) ? new Date(endMs).toISOString() : null;
}

/** No revocation may lock the admins out, either now or by leaving only tokens that expire sooner. */
export function revokeToken({ db, auth }: TokenStore, name: string, actor: string): Promise<Token> {
  return db.transaction(async (tx) => {
    // Two revocations at once would each count on the other's token.
    await lockKeys(tx, ["revoking a token"]);
    const endMs = await adminAccessEndMs(tx, auth);
    const revoked = await markRevoked(tx, name);
    if ((await adminAccessEndMs(tx, auth)) < endMs) {
      const lasting = endMs === Infinity ? "never expires" : `lasts until ${new Date(endMs).toISOString()} or later`;
      throw new InputError(
        `${name} is the last admin token that ${lasting}, and without one nobody could manage tokens. Create another such token first`,
      );
    }
    if (revoked) return record(tx, "revoked", revoked, actor);
    const fixed = auth.tokens.some((token) => token.name === name);
    throw new InputError(
      fixed ? `token ${name} is in the settings. Remove it there` : `no token named ${name} is in force`,
    );
  });
}

export async function listTokens({ db, auth }: TokenStore): Promise<Token[]> {
  const unknown = { createdBy: null, createdAt: null, expiresAt: null, lastUsedAt: null, revokedAt: null };
  const fixed = auth.tokens.map(({ name, role }) => ({ name, role, ...unknown }));
  return [...fixed, ...(await selectTokens(db)).map(tokenOf)];
}

async function record(tx: Sql, action: string, stored: StoredToken, actor: string): Promise<Token> {
  const payload = { action, name: stored.name, role: stored.role, expiresAt: stored.expiresAt };
  await appendAudit(tx, [{ kind: "token", scope: PRODUCTION, actor, payload }]);
  return tokenOf(stored);
}

function tokenOf(stored: StoredToken): Token {
  return {
    ...stored,
    createdAt: stored.createdAt.toISOString(),
    expiresAt: stored.expiresAt?.toISOString() ?? null,
    lastUsedAt: stored.lastUsedAt?.toISOString() ?? null,
    revokedAt: stored.revokedAt?.toISOString() ?? null,
  };
}

/** Adds a token that is known to this process alone, for as long as some work takes. */
export function lendToken(auth: AuthSettings, name: string, role: Role): { token: string; revoke(): void } {
  const lent = { name, role, token: newSecret() };
  // With no login, a token would switch it on.
  if (hasLogin(auth)) auth.tokens = [...auth.tokens, lent];
  return {
    token: lent.token,
    revoke() {
      auth.tokens = auth.tokens.filter((token) => token !== lent);
    },
  };
}
