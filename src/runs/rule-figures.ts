// What each rule has found, by version of that rule.
import { z } from "zod";
import type { RuleSet } from "../engine/rules/rule-set.js";
import { groupBy } from "../lib/group.js";
import { Time } from "../lib/time.js";
import { PRODUCTION, type Scope } from "../model/scope.js";
import { isSuspicion } from "../model/suspect.js";
import { type Db, label } from "../store/db.js";
import { ANY_RULE, type Applied, countApplied } from "./applied-rules.js";
import { type RuleVersion, UNKNOWN_VERSION, versionsInSets } from "./sql/rule-versions.js";
import { countRuleHits, type RuleHits } from "./sql/statistics.js";

export const Figures = z.object({
  version: z
    .string()
    .nullable()
    .describe("The rule's own version, which `ruleVersion` lists runs by. Null where all versions are added up"),
  since: Time.nullable().describe("When that version was first loaded"),
  applied: z
    .number()
    .nullable()
    .describe("Production runs that it applied to, by whole days in UTC. Null for a built-in rule, and with no runs"),
  hits: z.number().describe("Runs whose latest revision has a finding of this rule"),
  reviewed: z.number(),
  falseAlarms: z.number(),
  falseAlarmRate: z.number().nullable().describe("Of the reviewed hits. Null with none"),
  lastHitAt: Time.nullable(),
});
export type Figures = z.infer<typeof Figures>;

export const EarlierFigures = Figures.extend({
  rulesVersion: z.string().nullable().describe("A rule set that has this version's text"),
});
export type EarlierFigures = z.infer<typeof EarlierFigures>;

export const RuleFigures = Figures.extend({
  id: z.string(),
  removed: z.boolean().describe("It has left the rule files. Its figures are those of all its versions"),
  earlier: z.array(EarlierFigures).describe("Its other versions that met a run in this time, the newest first"),
});
export type RuleFigures = z.infer<typeof RuleFigures>;

type Count = Partial<RuleHits & Pick<Applied, "runs">> & { rule: string };

/** The rules in force and those that have hits, the most hits first. Only production is told apart by version. */
export async function figuresOfRules(db: Db, rules: RuleSet, scope: Scope, from: Date): Promise<RuleFigures[]> {
  const inProduction = scope === PRODUCTION;
  const hits: Count[] = (await countRuleHits(db, scope, from)).filter((count) => !isSuspicion(count));
  const counts: Count[] = [...hits, ...(inProduction ? await countApplied(db, from) : [])];
  const setOf = ({ rulesVersion }: Count): string => rulesVersion ?? "";
  const sets = [...new Set([rules.version, ...counts.map(setOf)])];
  const versionsOf = groupBy(inProduction ? await versionsInSets(db, sets) : [], ({ rule }) => rule);
  const countsOf = groupBy(counts, ({ rule }) => rule);
  const summaries = new Map(rules.summaries.map((summary) => [label(summary.id), summary]));

  const figures = [...new Set([...summaries.keys(), ...hits.map(({ rule }) => rule)])].map((id): RuleFigures => {
    const versionIn = (set: string) => versionsOf.get(id)?.find((version) => version.sets.includes(set));
    const hasMet = (version?: RuleVersion): boolean =>
      summaries.get(id)?.file !== "" &&
      (countsOf.get(ANY_RULE) ?? []).some((all) => version?.sets.includes(setOf(all)));
    const own = countsOf.get(id) ?? [];
    const current = versionIn(rules.version);
    const byVersion = groupBy(own, (count) => versionIn(setOf(count)));
    const earlier = [...byVersion]
      .filter(([version]) => inProduction && (!current || version !== current))
      .sort(([a], [b]) => Number(b?.since ?? 0) - Number(a?.since ?? 0))
      .map(([version, counted]) => ({
        ...addUp(counted, version, hasMet(version)),
        version: version?.version ?? UNKNOWN_VERSION,
        rulesVersion: version?.lastSet ?? null,
      }));
    const shown = current ? (byVersion.get(current) ?? []) : own;
    return { id, ...addUp(shown, current, hasMet(current)), removed: inProduction && !summaries.has(id), earlier };
  });
  const allHits = ({ hits, earlier, removed }: RuleFigures): number =>
    removed ? hits : earlier.reduce((sum, version) => sum + version.hits, hits);
  return figures.sort((a, b) => b.hits - a.hits || allHits(b) - allHits(a));
}

/** A run's findings are all of one rule set, so no run is counted twice. */
function addUp(counts: Count[], version: RuleVersion | undefined, hasMetRuns: boolean): Figures {
  const sum = (field: "runs" | "hits" | "reviewed" | "falseAlarms"): number =>
    counts.reduce((total, count) => total + (count[field] ?? 0), 0);
  const [reviewed, falseAlarms] = [sum("reviewed"), sum("falseAlarms")];
  const lastHitMs = counts.reduce((last, { lastHitAt }) => Math.max(last, Number(lastHitAt ?? 0)), 0);
  return {
    version: version?.version ?? null,
    since: version?.since.toISOString() ?? null,
    applied: hasMetRuns ? sum("runs") : null,
    hits: sum("hits"),
    reviewed,
    falseAlarms,
    falseAlarmRate: reviewed > 0 ? falseAlarms / reviewed : null,
    lastHitAt: lastHitMs > 0 ? new Date(lastHitMs).toISOString() : null,
  };
}
