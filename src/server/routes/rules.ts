import { z } from "zod";
import { ruleFilesOf } from "../../audit/sql/rule-sets.js";
import type { LiveRules } from "../../authoring/live-rules.js";
import { compileRules, type RuleSummary } from "../../engine/rules/rule-set.js";
import { HttpError, messageOf } from "../../lib/errors.js";
import { Time } from "../../lib/time.js";
import { PRODUCTION } from "../../model/scope.js";
import { isSuspicion } from "../../model/suspect.js";
import { Severity } from "../../model/verdict.js";
import { ANY_RULE, countApplied } from "../../runs/applied-rules.js";
import { brokenRulesOf, countRuleHits } from "../../runs/sql/statistics.js";
import { type Db, label } from "../../store/db.js";
import { ScopeQuery } from "../paging.js";
import { type Route, route } from "../route.js";

const DAY_MS = 86_400_000;

export const Days = z.coerce.number().int().min(1).max(3650).default(30);
export const daysAgo = (days: number): Date => new Date(Date.now() - days * DAY_MS);

export const RuleText = z.object({
  id: z.string(),
  file: z.string(),
  line: z.number(),
  severity: Severity,
  shadow: z.boolean(),
  text: z.string(),
});
export type RuleText = z.infer<typeof RuleText>;

export const RuleRecord = z.object({
  id: z.string(),
  source: RuleText.nullable().describe("Null for a rule that has hits and is not in the rule files in force"),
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
export type RuleRecord = z.infer<typeof RuleRecord>;

const Problems = z.array(z.object({ file: z.string(), line: z.number(), column: z.number(), message: z.string() }));

export const RulesReply = z.object({
  version: z.string(),
  reloadError: z.string().nullable().describe("Why the rules folder, as it is now, is not in force"),
  problems: Problems.describe("Tables and columns that the rules in force name, and the watched databases lack"),
  warnings: Problems.describe("Tools, arguments and values that the rules in force name, and that have not been seen"),
  broken: z.array(
    z.object({
      rule: z.string(),
      error: z.string(),
      at: Time,
      runId: z.string().nullable(),
      scope: z.string().nullable(),
    }),
  ),
  items: z.array(RuleRecord),
});
export type RulesReply = z.infer<typeof RulesReply>;

async function summariesOf(db: Db, rules: LiveRules, version: string): Promise<RuleSummary[]> {
  if (version === rules.current.version) return rules.current.summaries;
  const files = await ruleFilesOf(db, version);
  if (!files) throw new HttpError(404, `there is no rule version ${version}`);
  try {
    return compileRules(files).summaries;
  } catch (error) {
    throw new HttpError(409, `this release cannot read rule version ${version}: ${messageOf(error)}`);
  }
}

export const ruleRoutes = (db: Db, rules: LiveRules): Route[] => [
  route({
    method: "get",
    path: "/api/v1/rules",
    summary: "The rules in force, with their hits and false alarms, the most hits first",
    role: "viewer",
    query: ScopeQuery.extend({ days: Days }),
    reply: RulesReply,
    async handle({ query }) {
      const { version, summaries } = rules.current;
      const from = daysAgo(query.days);
      const counts = (await countRuleHits(db, query.scope, from)).filter((count) => !isSuspicion(count));
      const applied = query.scope === PRODUCTION ? await countApplied(db, from) : new Map<string, number>();
      const countOf = new Map(counts.map((count) => [count.rule, count]));
      const sourceOf = new Map(summaries.map((summary) => [summary.id, summary]));
      const items = [...new Set([...sourceOf.keys(), ...countOf.keys()])].map((id) => {
        const { hits = 0, reviewed = 0, falseAlarms = 0, lastHitAt } = countOf.get(id) ?? {};
        return {
          id,
          source: sourceOf.get(id) ?? null,
          applied: applied.has(ANY_RULE) && sourceOf.get(id)?.file ? (applied.get(label(id)) ?? 0) : null,
          hits,
          reviewed,
          falseAlarms,
          falseAlarmRate: reviewed > 0 ? falseAlarms / reviewed : null,
          lastHitAt: lastHitAt?.toISOString() ?? null,
        };
      });
      return {
        version,
        reloadError: rules.reloadError ?? null,
        problems: rules.problems,
        warnings: rules.warnings,
        broken: (await brokenRulesOf(db, version)).map((rule) => ({ ...rule, at: rule.at.toISOString() })),
        items: items.sort((a, b) => b.hits - a.hits),
      };
    },
  }),
  route({
    method: "get",
    path: "/api/v1/rule-versions/:version",
    summary: "The rules as they were written in the version that a verdict names",
    role: "viewer",
    reply: z.object({ items: z.array(RuleText) }),
    handle: async ({ params }) => ({ items: await summariesOf(db, rules, params.version ?? "") }),
  }),
];
