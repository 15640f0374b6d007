// Which rules judge a run, and the record of changes to them.

import { LRUCache } from "lru-cache";
import { appendAudit } from "../audit/entries.js";
import { insertRuleSet, ruleFilesOf, setRulesInForce } from "../audit/sql/rule-sets.js";
import { compileRules, type RuleSet } from "../engine/rules/rule-set.js";
import { PRODUCTION, type Scope } from "../model/scope.js";
import type { Db } from "../store/db.js";
import type { RunsContext } from "./context.js";
import { rulesOfScope } from "./scopes.js";
import { noteRuleVersions } from "./sql/rule-versions.js";

const BUILT_IN = compileRules([]);
const canaryRules = new LRUCache<Scope, Map<string, RuleSet>>({ max: 8 });

/** Stores a rule set's text before any verdict can name it, and audits the change. */
export async function adoptRules(db: Db, rules: RuleSet): Promise<void> {
  await db.transaction(async (tx) => {
    await insertRuleSet(tx, BUILT_IN);
    await insertRuleSet(tx, rules);
    if (!(await setRulesInForce(tx, rules.version))) return;
    const payload = { version: rules.version, files: rules.files };
    await appendAudit(tx, [{ kind: "rules", scope: PRODUCTION, actor: "writewatch", payload }]);
  });
  await noteRuleVersions(db);
}

export async function rulesFor({ db, rules }: RunsContext, scope: Scope, agent: string): Promise<RuleSet> {
  if (scope === PRODUCTION) return rules.current;
  let byAgent = canaryRules.get(scope);
  if (!byAgent) {
    byAgent = new Map();
    for (const [name, version] of Object.entries(await rulesOfScope(db, scope))) {
      byAgent.set(name, compileRules((await ruleFilesOf(db, version)) ?? []));
    }
    canaryRules.set(scope, byAgent);
  }
  return byAgent.get(agent) ?? BUILT_IN;
}
