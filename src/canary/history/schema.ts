// The canary's history, as the API gives it.
import { z } from "zod";
import { groupBy } from "../../lib/group.js";
import { Json } from "../../lib/json.js";

/** `replay` tests the monitor, `live` the agent. */
export const CanaryKind = z.enum(["replay", "live"]);
export type CanaryKind = z.infer<typeof CanaryKind>;

/** Where a red run went wrong. The first six belong to a replay. */
export const Stage = z.enum(["setup", "intake", "capture", "runs", "judge", "rules", "system", "agent"]);
export type Stage = z.infer<typeof Stage>;

const Tally = z.object({ total: z.number(), passed: z.number(), errors: z.number() });

export const Regression = z.object({
  alert: z.boolean(),
  /** The chance of a night at least this bad from an unchanged agent. */
  pValue: z.number(),
  /** Tasks that both sides have, without those that depend on the real date. */
  tasks: z.number(),
  baselinePassRate: z.number(),
  passRate: z.number(),
  /** Tasks that passed most attempts in the baseline and fail most now, the largest fall first. */
  worse: z.array(z.string()),
  better: z.array(z.string()),
});
export type Regression = z.infer<typeof Regression>;

export const CanarySummary = Tally.extend({
  domains: z.record(z.string(), Tally),
  /** Of a red live run: the domains that made it so. */
  redDomains: z.array(z.string()).optional(),
  regression: Regression.optional(),
  /** Of a live run: what `canary report --format json` prints. */
  report: Json.optional(),
});
export type CanarySummary = z.infer<typeof CanarySummary>;

export const CanaryRun = z.object({
  id: z.number(),
  kind: CanaryKind,
  suite: z.string(),
  status: z.enum(["running", "green", "red"]),
  stage: Stage.nullable(),
  message: z.string(),
  /** Its runs are at /api/v1/runs?scope= */
  scope: z.string().nullable(),
  dueAt: z.iso.datetime(),
  startedAt: z.iso.datetime(),
  finishedAt: z.iso.datetime().nullable(),
  summary: CanarySummary.nullable(),
});
export type CanaryRun = z.infer<typeof CanaryRun>;

export const CanaryResult = z.object({
  task: z.string(),
  domain: z.string(),
  /** "reference", the seeded fault's name, or "attempt 2". */
  label: z.string(),
  /** In a replay, `pass` means that the monitor got the run right: a caught fault passes. `error` is a system error. */
  outcome: z.enum(["pass", "fail", "error"]),
  /** The task depends on the real date. */
  realDate: z.boolean(),
  /** The run in the canary run's scope, if it reached the monitor. */
  runId: z.string().nullable(),
  detail: z.string(),
});
export type CanaryResult = z.infer<typeof CanaryResult>;

export const TrendPoint = CanaryRun.pick({ id: true, dueAt: true, status: true, stage: true }).extend({
  /** From 0 to 1, without system errors. Null where nothing was scored. */
  passRate: z.number().nullable(),
  domains: z.record(z.string(), z.number().nullable()),
  /** The domains that made the night red. A red night with none went wrong for all of them. */
  redDomains: z.array(z.string()),
});
export type TrendPoint = z.infer<typeof TrendPoint>;

/** One task on one night. `runId` and `detail` are those of its first failure, else of its first result. */
export const GridCell = Tally.extend({ runId: z.string().nullable(), detail: z.string() });
export type GridCell = z.infer<typeof GridCell>;

export const GridRow = z.object({
  task: z.string(),
  domain: z.string(),
  realDate: z.boolean(),
  /** One for each night, in the nights' order. Null where the task was not played. */
  cells: z.array(GridCell.nullable()),
});
export type GridRow = z.infer<typeof GridRow>;

export const Grid = z.object({
  /** Oldest first. */
  nights: z.array(CanaryRun.omit({ summary: true })),
  items: z.array(GridRow),
  next: z.string().nullable(),
});
export type Grid = z.infer<typeof Grid>;

export function summaryOf(results: CanaryResult[]): CanarySummary {
  const tally = (some: CanaryResult[]) => ({
    total: some.length,
    passed: some.filter(({ outcome }) => outcome === "pass").length,
    errors: some.filter(({ outcome }) => outcome === "error").length,
  });
  const domains = [...groupBy(results, ({ domain }) => domain)].map(([domain, own]) => [domain, tally(own)]);
  return { ...tally(results), domains: Object.fromEntries(domains) };
}
