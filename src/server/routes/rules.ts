import { z } from "zod";
import { ruleFilesOf } from "../../audit/sql/rule-sets.js";
import type { LiveRules } from "../../authoring/live-rules.js";
import { compileRules, type RuleSummary } from "../../engine/rules/rule-set.js";
import { HttpError, messageOf } from "../../lib/errors.js";
import { Time } from "../../lib/time.js";
import { Severity } from "../../model/verdict.js";
import { figuresOfRules, RuleFigures } from "../../runs/rule-figures.js";
import { brokenRulesOf } from "../../runs/sql/rule-versions.js";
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

export const RuleRecord = RuleFigures.extend({
  source: RuleText.nullable().describe("Null for a rule that has hits and is not in the rule files in force"),
});
export type RuleRecord = z.infer<typeof RuleRecord>;

const Problems = z.array(z.object({ file: z.string(), line: z.number(), column: z.number(), message: z.string() }));

export const RulesReply = z.object({
  version: z.string(),
  from: Time.describe("Runs that started at or after this time are counted"),
  reloadError: z.string().nullable().describe("Why the rules folder, as it is now, is not in force"),
  problems: Problems.describe("Tables and columns that the rules in force name, and the watched databases lack"),
  warnings: Problems.describe("Tools, arguments and values that the rules in force name, and that have not been seen"),
  broken: z
    .array(
      z.object({
        rule: z.string(),
        file: z.string().nullable(),
        line: z.number().nullable(),
        error: z.string(),
        at: Time,
        runId: z.string().nullable(),
        scope: z.string().nullable(),
      }),
    )
    .describe("Rules that broke on a run, and have not been changed since"),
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
      const { current } = rules;
      const { version, summaries } = current;
      const from = daysAgo(query.days);
      const sourceOf = new Map(summaries.map((summary) => [label(summary.id), summary]));
      const figures = await figuresOfRules(db, current, query.scope, from);
      const broken = (await brokenRulesOf(db, version)).map((rule) => {
        const { file, line } = sourceOf.get(rule.rule) ?? {};
        return { ...rule, file: file || null, line: line || null, at: rule.at.toISOString() };
      });
      return {
        version,
        from: from.toISOString(),
        reloadError: rules.reloadError ?? null,
        problems: rules.problems,
        warnings: rules.warnings,
        broken,
        items: figures.map((each) => ({ ...each, source: sourceOf.get(each.id) ?? null })),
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
