import { hash, randomBytes } from "node:crypto";
import { InputError } from "../model/errors.js";
import { SCOPE_HEADER } from "../model/protocol.js";
import { PRODUCTION, type Scope } from "../model/scope.js";
import { compileRules, type RuleFile } from "../rules/rule-set.js";
import { insertScope, type ScopeRules, scopeWithSecret } from "../store/canary-scopes.js";
import type { Sql } from "../store/db.js";
import { insertRuleSet } from "../store/rule-sets.js";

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
