import { z } from "zod";
import { groupBy } from "../../lib/group.js";
import { Outcome } from "../../model/verdict.js";
import { readSpotChecks, SpotChecks } from "../../reviews/spot-checks.js";
import { countRuns, type RunCount } from "../../runs/rollups/count.js";
import type { Facet } from "../../runs/rollups/facets.js";
import { countToReview } from "../../runs/sql/statistics.js";
import type { Db } from "../../store/db.js";
import { ScopeQuery } from "../paging.js";
import { type Route, route } from "../route.js";

const MINUTE_MS = 60_000;
/** Each bucket is as wide as a rollup. */
const RANGES = {
  "1h": { buckets: 30, bucketMs: 2 * MINUTE_MS },
  "24h": { buckets: 48, bucketMs: 30 * MINUTE_MS },
  "7d": { buckets: 42, bucketMs: 240 * MINUTE_MS },
  "30d": { buckets: 30, bucketMs: 1440 * MINUTE_MS },
};
const MAX_SERIES = 50;
const ENDINGS = ["recoverable", "unrecovered", "blocked", "would_block"] as const;
const FACETS: Facet[] = ["verdict", "suspect", "silent", "called", "silentByRule", "silentByTool", ...ENDINGS];

export const Series = z.object({
  name: z.string(),
  runs: z.array(z.number()).describe("Judged runs in each bucket: of this agent, or that called this tool, or all"),
  silent: z
    .array(z.number())
    .describe("Silent fails in each bucket, less false alarms: of this agent, or that this tool or this rule failed"),
});
export type Series = z.infer<typeof Series>;

const Recovery = z.object({
  tool: z.string(),
  recoverable: z.number().describe("Its recoverable errors. A call that the gate blocked is one"),
  recovered: z.number().describe("Those that a success of this tool followed, in the same run"),
  rate: z.number().nullable(),
  blocked: z.number(),
  wouldBlock: z.number().describe("Calls that committed, and that a rule or a tool on trial would have blocked"),
  runs: z.record(z.enum(ENDINGS), z.number()).describe("The runs that have such calls"),
});
type Recovery = z.infer<typeof Recovery>;

export const Overview = z.object({
  fromMs: z.number(),
  toMs: z.number().describe("The end of the last bucket, which is still to come"),
  bucketMs: z.number(),
  verdicts: z.record(Outcome, z.number()),
  falseAlarms: z.number().describe("Silent fails that were reviewed as false alarms, and so are in no series"),
  toReview: z.number().describe("Failed, inconclusive and suspect runs of any age that nobody has reviewed"),
  suspects: z.object({ runs: z.number(), confirmed: z.number(), falseAlarms: z.number() }),
  unflagged: z.number().describe("Runs that passed or were unchecked, and are no suspects"),
  spotChecks: SpotChecks,
  total: Series,
  agents: z.array(Series),
  tools: z.array(Series),
  rules: z.array(Series),
  recovery: z.array(Recovery),
  omitted: z
    .record(z.enum(["agents", "tools", "rules", "recovery"]), z.number())
    .describe(`How many items each list leaves out, beyond its first ${MAX_SERIES}`),
});
export type Overview = z.infer<typeof Overview>;

type Buckets = { fromMs: number; bucketMs: number; buckets: number };

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);
const totalOf = (counts: RunCount[], measure: "runs" | "reviewed" | "falseAlarms" | "calls" = "runs"): number =>
  sum(counts.map((count) => count[measure]));

function seriesOf(name: string, counts: RunCount[], { fromMs, bucketMs, buckets }: Buckets): Series {
  const series: Series = { name, runs: Array(buckets).fill(0), silent: Array(buckets).fill(0) };
  for (const { facet, atMs, runs, falseAlarms } of counts) {
    const [line, added] = facet.startsWith("silent") ? [series.silent, runs - falseAlarms] : [series.runs, runs];
    const bucket = (atMs - fromMs) / bucketMs;
    line[bucket] = (line[bucket] ?? 0) + added;
  }
  return series;
}

/** One series for each agent or name, the most silent fails first. */
function breakDown(counts: RunCount[], by: "agent" | "name", buckets: Buckets): Series[] {
  return [...groupBy(counts, (count) => count[by])]
    .map(([name, own]) => seriesOf(name, own, buckets))
    .filter(({ runs, silent }) => sum(runs) + sum(silent) > 0)
    .sort((a, b) => sum(b.silent) - sum(a.silent) || sum(b.runs) - sum(a.runs) || a.name.localeCompare(b.name));
}

/** The tools with the most errors that stayed so first. */
function recoveryOf(counts: RunCount[]): Recovery[] {
  const unrecovered = (tool: Recovery): number => tool.recoverable - tool.recovered;
  return [...groupBy(counts, ({ name }) => name)]
    .map(([tool, own]): Recovery => {
      const of = (ending: Facet): RunCount[] => own.filter(({ facet }) => facet === ending);
      const calls = (ending: Facet): number => totalOf(of(ending), "calls");
      const recoverable = calls("recoverable");
      const recovered = recoverable - calls("unrecovered");
      return {
        tool,
        recoverable,
        recovered,
        rate: recoverable > 0 ? recovered / recoverable : null,
        blocked: calls("blocked"),
        wouldBlock: calls("would_block"),
        runs: Object.fromEntries(ENDINGS.map((ending) => [ending, totalOf(of(ending))])) as Recovery["runs"],
      };
    })
    .sort((a, b) => unrecovered(b) - unrecovered(a) || b.recoverable - a.recoverable || a.tool.localeCompare(b.tool));
}

function figuresOf(
  counts: RunCount[],
  buckets: Buckets,
): Omit<Overview, keyof Buckets | "toMs" | "toReview" | "spotChecks"> {
  const of = (...facets: Facet[]): RunCount[] => counts.filter(({ facet }) => facets.includes(facet));
  const withVerdict = (facet: Facet, ...verdicts: string[]): number =>
    totalOf(of(facet).filter(({ name }) => verdicts.includes(name)));
  const judged = of("verdict", "silent").filter(({ name }) => name !== "pending");
  const total = seriesOf("all", judged, buckets);
  const agents = breakDown(judged, "agent", buckets);
  const tools = breakDown(of("called", "silentByTool"), "name", buckets);
  const rules = breakDown(of("silentByRule"), "name", buckets);
  const recovery = recoveryOf(of(...ENDINGS));
  const omitted = ({ length }: unknown[]): number => Math.max(0, length - MAX_SERIES);
  const suspects = of("suspect");
  return {
    verdicts: Object.fromEntries(
      Outcome.options.map((verdict) => [verdict, withVerdict("verdict", verdict)]),
    ) as Overview["verdicts"],
    falseAlarms: totalOf(of("silent"), "falseAlarms"),
    suspects: {
      runs: totalOf(suspects),
      confirmed: totalOf(suspects, "reviewed") - totalOf(suspects, "falseAlarms"),
      falseAlarms: totalOf(suspects, "falseAlarms"),
    },
    unflagged: withVerdict("verdict", "pass", "unchecked") - withVerdict("suspect", "pass", "unchecked"),
    total,
    agents: agents.slice(0, MAX_SERIES),
    tools: tools.slice(0, MAX_SERIES),
    rules: rules.slice(0, MAX_SERIES).map((series) => ({ ...series, runs: total.runs })),
    recovery: recovery.slice(0, MAX_SERIES),
    omitted: { agents: omitted(agents), tools: omitted(tools), rules: omitted(rules), recovery: omitted(recovery) },
  };
}

export const overviewRoutes = (db: Db): Route[] => [
  route({
    method: "get",
    path: "/api/v1/overview",
    summary: "Silent fails over time, in all and for the worst 50 agents, tools and rules",
    role: "viewer",
    query: ScopeQuery.extend({ range: z.enum(["1h", "24h", "7d", "30d"]).default("24h") }),
    reply: Overview,
    async handle({ query: { scope, range } }) {
      const { buckets, bucketMs } = RANGES[range];
      const toMs = (Math.floor(Date.now() / bucketMs) + 1) * bucketMs;
      const period = { fromMs: toMs - buckets * bucketMs, toMs, bucketMs };
      const [counts, toReview, spotChecks] = await Promise.all([
        countRuns(db, { scope, ...period, facets: FACETS, byAgent: ["verdict", "silent"] }),
        countToReview(db, scope),
        readSpotChecks(db, scope),
      ]);
      return { ...period, ...figuresOf(counts, { ...period, buckets }), toReview, spotChecks };
    },
  }),
];
