import { z } from "zod";
import type { Sources } from "../../capture/sources.js";
import { Outcome } from "../../model/verdict.js";
import { readSpotChecks, SpotChecks } from "../../reviews/spot-checks.js";
import { sumCallCounts } from "../../runs/call-counts.js";
import { type BucketCount, countRuns, countSuspects, countToReview } from "../../runs/sql/statistics.js";
import type { Db } from "../../store/db.js";
import { ScopeQuery } from "../paging.js";
import { type Route, route } from "../route.js";

const MINUTE_MS = 60_000;
const RANGES = {
  "1h": { buckets: 30, bucketMs: 2 * MINUTE_MS },
  "24h": { buckets: 48, bucketMs: 30 * MINUTE_MS },
  "7d": { buckets: 42, bucketMs: 240 * MINUTE_MS },
  "30d": { buckets: 30, bucketMs: 1440 * MINUTE_MS },
};
const MAX_SERIES = 50;

export const Series = z.object({
  name: z.string(),
  runs: z.array(z.number()).describe("Judged runs in each bucket: of this agent, or that called this tool, or all"),
  silent: z
    .array(z.number())
    .describe("Silent fails in each bucket: of this agent, or found in this tool or by this rule"),
});
export type Series = z.infer<typeof Series>;

const Recovery = z.object({
  tool: z.string(),
  recoverable: z.number().describe("Its recoverable errors. A call that the gate blocked is one"),
  recovered: z.number().describe("Those that a success of this tool followed, in the same run"),
  rate: z.number().nullable(),
  blocked: z.number(),
  wouldBlock: z.number().describe("Calls that committed, and that a rule or a tool on trial would have blocked"),
});

export const Overview = z.object({
  fromMs: z.number(),
  bucketMs: z.number(),
  verdicts: z.record(Outcome, z.number()),
  toReview: z.number().describe("Failed, inconclusive and suspect runs of any age that nobody has reviewed"),
  suspects: z.object({ runs: z.number(), confirmed: z.number(), falseAlarms: z.number() }),
  unflagged: z.number().describe("Runs that passed or were unchecked, and are no suspects"),
  spotChecks: SpotChecks,
  total: Series,
  agents: z.array(Series),
  tools: z.array(Series),
  rules: z.array(Series),
  recovery: z.array(Recovery),
});
export type Overview = z.infer<typeof Overview>;

export const SourceStatus = z.object({
  name: z.string(),
  mode: z.enum(["wal", "triggers"]),
  canary: z.boolean(),
  problem: z.string().optional(),
  unwatchedTables: z
    .array(z.object({ table: z.string(), problem: z.string() }))
    .optional()
    .describe("Tables whose writes should be seen and are not, each with the cause and the fix"),
  lagMs: z.number().optional(),
  retainedWalBytes: z.number().optional(),
  lastGap: z.object({ fromMs: z.number(), toMs: z.number(), reason: z.string() }).optional(),
});
export type SourceStatus = z.infer<typeof SourceStatus>;

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

/** One series for each name, the most silent fails first. */
function seriesOf(counts: BucketCount[], buckets: number): Series[] {
  const byName = new Map<string, Series>();
  for (const { name, bucket, runs, silent } of counts) {
    const series = byName.get(name) ?? emptySeries(name, buckets);
    series.runs[bucket] = (series.runs[bucket] ?? 0) + runs;
    series.silent[bucket] = (series.silent[bucket] ?? 0) + silent;
    byName.set(name, series);
  }
  return [...byName.values()]
    .sort((a, b) => sum(b.silent) - sum(a.silent) || sum(b.runs) - sum(a.runs) || a.name.localeCompare(b.name))
    .slice(0, MAX_SERIES);
}

function emptySeries(name: string, buckets: number): Series {
  return { name, runs: Array(buckets).fill(0), silent: Array(buckets).fill(0) };
}

export const overviewRoutes = (db: Db, sources: Pick<Sources, "health">): Route[] => [
  route({
    method: "get",
    path: "/api/v1/overview",
    summary: "Silent fails over time, in all and for the worst 50 agents, tools and rules",
    role: "viewer",
    query: ScopeQuery.extend({ range: z.enum(["1h", "24h", "7d", "30d"]).default("24h") }),
    reply: Overview,
    async handle({ query: { scope, range } }) {
      const { buckets, bucketMs } = RANGES[range];
      const fromMs = (Math.floor(Date.now() / bucketMs) + 1 - buckets) * bucketMs;
      const period = { scope, fromMs, bucketMs, buckets };
      const { alone, ...suspects } = await countSuspects(db, period);
      const counts = await countRuns(db, period);
      const by = (...kinds: BucketCount["by"][]): BucketCount[] => counts.filter((count) => kinds.includes(count.by));
      const runsWith = (verdict: Outcome): number =>
        sum(by("all").map(({ name, runs }) => (name === verdict ? runs : 0)));
      const judged = by("all").flatMap((count) => (count.name === "pending" ? [] : { ...count, name: "all" }));
      const total = seriesOf(judged, buckets)[0] ?? emptySeries("all", buckets);
      return {
        fromMs,
        bucketMs,
        verdicts: Object.fromEntries(Outcome.options.map((name) => [name, runsWith(name)])) as Overview["verdicts"],
        toReview: await countToReview(db, scope),
        suspects,
        unflagged: Math.max(0, runsWith("pass") + runsWith("unchecked") - alone),
        spotChecks: await readSpotChecks(db, scope),
        total,
        agents: seriesOf(by("agent"), buckets),
        tools: seriesOf(by("tool", "blamed"), buckets),
        rules: seriesOf(by("rule"), buckets).map((series) => ({ ...series, runs: total.runs })),
        recovery: (await sumCallCounts(db, scope, new Date(fromMs), MAX_SERIES)).map((tool) => ({
          ...tool,
          rate: tool.recoverable > 0 ? tool.recovered / tool.recoverable : null,
        })),
      };
    },
  }),
  route({
    method: "get",
    path: "/api/v1/sources",
    summary: "The health of capture from each watched database",
    role: "viewer",
    reply: z.object({ items: z.array(SourceStatus) }),
    handle: async () => ({ items: await sources.health() }),
  }),
];
