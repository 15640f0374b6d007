import type { RuleFile } from "../../rules/rule-set.js";
import { openCanaryScope } from "../../runs/scopes.js";
import type { Monitor } from "../../service/monitor.js";

/** Opens a scope, once the canary's sources have taken up their new tables. */
export async function prepareScope(
  monitor: Monitor,
  rules: Record<string, RuleFile[]>,
): ReturnType<typeof openCanaryScope> {
  for (const { name, canary } of monitor.settings.sources) if (canary) await monitor.sources.watchNewTables(name);
  return openCanaryScope(monitor.db, rules);
}
