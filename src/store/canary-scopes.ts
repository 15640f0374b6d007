import type { Scope } from "../model/scope.js";
import type { Sql } from "./db.js";

/** Agent name to rule version. */
export type ScopeRules = Record<string, string>;

export async function insertScope(sql: Sql, scope: Scope, secretDigest: string, rules: ScopeRules): Promise<void> {
  await sql.query("INSERT INTO canary_scopes (scope, secret_digest, rules) VALUES ($1, $2, $3::text::jsonb)", [
    scope,
    secretDigest,
    JSON.stringify(rules),
  ]);
}

export async function scopeWithSecret(sql: Sql, secretDigest: string): Promise<Scope | undefined> {
  const rows = await sql.query<{ scope: Scope }>("SELECT scope FROM canary_scopes WHERE secret_digest = $1", [
    secretDigest,
  ]);
  return rows[0]?.scope;
}

export async function rulesOfScope(sql: Sql, scope: Scope): Promise<ScopeRules> {
  const rows = await sql.query<{ rules: ScopeRules }>("SELECT rules FROM canary_scopes WHERE scope = $1", [scope]);
  return rows[0]?.rules ?? {};
}
