// The stock and learned checks as a person sees them, and their switches.
import { appendAudit } from "../audit/entries.js";
import { isOff, STOCK_CHECKS } from "../engine/stock/suspicions.js";
import { HttpError } from "../lib/errors.js";
import { groupBy } from "../lib/group.js";
import { PRODUCTION } from "../model/scope.js";
import { countRuns } from "../runs/rollups/count.js";
import { label } from "../store/db.js";
import type { LearningContext } from "./context.js";
import type { Check, ChecksReply, LearnedCheck, Switch } from "./schemas.js";
import { progressOfAgents } from "./sql/agents.js";
import { setSwitch, switchedOff } from "./sql/checks.js";

/** A learned contract is offered as a written rule with this many confirmed hits, and so many for each false alarm. */
const CONFIRMED_TO_OFFER = 3;
const CONFIRMED_PER_FALSE_ALARM = 5;

/** Counts are of the runs that started since `from`. With `agent`, all is of that agent alone. */
export async function listChecks(context: LearningContext, from: Date, agent?: string): Promise<ChecksReply> {
  const { db, settings, rules } = context;
  const switched = await switchedOff(db);
  const hits = await countRuns(db, { scope: PRODUCTION, facets: ["hit"], byAgent: ["hit"], fromMs: from.getTime() });
  const hitsOf = groupBy(hits, ({ name }) => name);
  const checkOf = (id: string, ofAgent: string | undefined): Check => {
    const rows = (hitsOf.get(label(id)) ?? []).filter((row) => ofAgent === undefined || row.agent === ofAgent);
    const total = (count: "runs" | "reviewed" | "falseAlarms"): number =>
      rows.reduce((sum, row) => sum + row[count], 0);
    const off = !settings.enabled || isOff(id, settings.disabled) ? "settings" : isOff(id, switched) ? "switch" : null;
    const falseAlarms = total("falseAlarms");
    return { id, off, hits: total("runs"), confirmed: total("reviewed") - falseAlarms, falseAlarms };
  };
  const learned = (await progressOfAgents(db, agent)).flatMap(({ agent, tools }) =>
    tools.map((progress): LearnedCheck => {
      const { tool, yaml } = progress;
      const check = checkOf(`learned.${tool}`, agent);
      const contracts = rules.current.program.forAgent(agent).contracts.get(tool);
      const written = contracts?.some(({ rule }) => !rule.shadow) ?? false;
      const isProven = check.confirmed >= Math.max(CONFIRMED_TO_OFFER, check.falseAlarms * CONFIRMED_PER_FALSE_ALARM);
      const file = `${`${agent}-${tool}`
        .replace(/[^\p{L}\p{N}_-]+/gu, "-")
        .replace(/^[_-]+/, "")
        .slice(0, 60)}.yaml`;
      return { ...check, ...progress, agent, written, offered: !!yaml && !written && isProven, file };
    }),
  );
  const stock = STOCK_CHECKS.map(({ id, text }) => ({ ...checkOf(id, agent), text }));
  return { enabled: settings.enabled, from: from.toISOString(), stock, learned };
}

/** Turns a check off or on, for every agent and node. The switch and its audit entry are one commit. */
export function switchCheck(
  { db, settings }: LearningContext,
  actor: string,
  rule: string,
  wanted: Switch,
): Promise<void> {
  return db.transaction(async (tx) => {
    if (await setSwitch(tx, rule, wanted.off)) {
      await appendAudit(tx, [{ kind: "check", scope: PRODUCTION, actor, payload: { rule, ...wanted } }]);
    }
    if (wanted.off) return;
    if (!settings.enabled || isOff(rule, settings.disabled)) {
      throw new HttpError(409, `${rule} is turned off under "checks" in the settings. Turn it on there`);
    }
    const wider = (await switchedOff(tx)).find((pattern) => isOff(rule, [pattern]));
    if (wider) throw new HttpError(409, `${rule} is turned off as part of ${wider}. Turn that on`);
  });
}
