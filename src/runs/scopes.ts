import { hash, randomBytes } from "node:crypto";
import { insertRuleSet } from "../audit/sql/rule-sets.js";
import { compileRules, type RuleFile } from "../engine/rules/rule-set.js";
import { InputError } from "../lib/errors.js";
import { SCOPE_HEADER } from "../model/protocol.js";
import type { Scope } from "../model/scope.js";
import { PRODUCTION } from "../model/scope.js";
import type { Sql } from "../store/db.js";

/** Opens a scope for one canary run. Evidence sent with its secret lands there, and is judged by these rules. */
export async function openCanaryScope(
  sql: Sql,
  rulesByAgent: Record<string, RuleFile[]>,
): Promise<{ scope: Scope; secret: string }> {
  const versions: ScopeRules = {};
  for (const [agent, files] of Object.entries(rulesByAgent)) {
    const rules = compileRules(files);
    await insertRuleSet(sql, rules);
    versions[agent] = rules.version;
  }
  const scope = `canary:${randomBytes(6).toString("hex")}`;
  const secret = randomBytes(24).toString("base64url");
  await insertScope(sql, scope, hash("sha256", secret), versions);
  return { scope, secret };
}

export async function scopeOf(sql: Sql, secret: string | undefined): Promise<Scope> {
  if (secret === undefined) return PRODUCTION;
  const scope = await scopeWithSecret(sql, hash("sha256", secret));
  if (!scope) throw new InputError(`the ${SCOPE_HEADER} header names no canary scope of this monitor`);
  return scope;
}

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
