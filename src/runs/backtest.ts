// Tries a draft on stored production runs, newest first, a bounded stretch at a time. It stores nothing.
import { setImmediate as nextTurn } from "node:timers/promises";
import { z } from "zod";
import { type RowSource, tryRules, unanswered } from "../authoring/try-rules.js";
import type { Draft } from "../authoring/workbench.js";
import { judge } from "../engine/judge/judge.js";
import { doubtsOf } from "../engine/judge/report.js";
import { messageOf } from "../lib/errors.js";
import { Time } from "../lib/time.js";
import { PRODUCTION } from "../model/scope.js";
import type { Judgement } from "../model/verdict.js";
import type { RunsContext } from "./context.js";
import { lookUpFor } from "./rejudge.js";
import { RunSummary } from "./replies.js";
import { type ListedRun, listRuns, payloadsOf } from "./sql/lists.js";
import { parsed, summaryOf } from "./stored.js";

export const BACKTEST_LIMITS = { runs: 1000, ms: 3000, evidenceBytes: 2 * 1024 * 1024, lookupsPerRound: 50 };
/** The runs of a page are judged side by side, so that their lookups share a fence. */
const PAGE = 20;

const Met = RunSummary.pick({ id: true, agent: true, startedAt: true, verdict: true, review: true }).extend({
  message: z.string().describe("The draft's first finding, or why it could not be judged"),
  approximate: z.boolean().describe("Some rows were read as they are now"),
});
export type Met = z.infer<typeof Met>;

export const Backtest = z.object({
  tried: z.number(),
  applied: z.number().describe("Runs that a rule of the draft applied to"),
  leftOut: z.number().describe("Runs that are still open, or whose evidence is gone or too large"),
  hits: z.array(Met),
  undecided: z.array(Met),
  backTo: Time.nullable().describe("When the oldest of these runs started"),
  next: z.string().nullable().describe("The `cursor` that goes on to older runs"),
});
export type Backtest = z.infer<typeof Backtest>;

/** A draft's lookups can read any row of a watched table, so they are answered only for those who may. */
export function rowSourceFor(context: RunsContext, run: ListedRun, mayReadRows: boolean): RowSource {
  const most = BACKTEST_LIMITS.lookupsPerRound;
  return {
    async lookUp({ evidence }, requests) {
      if (!mayReadRows) return unanswered(requests, "only an admin may read other rows of the database");
      const asked = requests.slice(0, most);
      const { lookups, columns } = await lookUpFor(context, run, evidence, asked).catch((error) =>
        unanswered(asked, messageOf(error)),
      );
      const rest = unanswered(requests.slice(most), `at most ${most} lookups are made at once for a draft`);
      return { lookups: [...lookups, ...rest.lookups], columns };
    },
  };
}

export async function backtestDraft(
  context: RunsContext,
  { rules, ids }: Draft,
  options: { agent?: string; cursor?: string; mayReadRows: boolean; isWanted(): boolean },
): Promise<Backtest> {
  const { agent, mayReadRows, isWanted } = options;
  const result: Backtest = { tried: 0, applied: 0, leftOut: 0, hits: [], undecided: [], backTo: null, next: null };
  const endsAt = performance.now() + BACKTEST_LIMITS.ms;
  const isOver = (): boolean => performance.now() > endsAt || !isWanted();

  async function tryRun(run: ListedRun, payload: string | undefined) {
    const stored = run.verdict === "pending" ? undefined : parsed<Judgement>(payload);
    return stored && tryRules(rowSourceFor(context, run, mayReadRows), stored, rules, judge);
  }

  function count(run: ListedRun, tried: Awaited<ReturnType<typeof tryRun>>): void {
    result[tried ? "tried" : "leftOut"]++;
    if (!tried) return;
    const hit = tried.verdict.findings.find(({ rule }) => ids.includes(rule))?.message;
    const message = hit ?? doubtsOf(tried.verdict, ids)[0];
    if (tried.applied.some((id) => ids.includes(id))) result.applied++;
    if (message === undefined) return;
    const met = Met.parse({ ...summaryOf(run, undefined), message, approximate: tried.approximate.length > 0 });
    result[hit ? "hits" : "undecided"].push(met);
  }

  let cursor = options.cursor;
  for (;;) {
    const listed = await listRuns(context.db, { scope: PRODUCTION, agent, cursor }, PAGE + 1);
    const page = listed.slice(0, PAGE);
    const entryIds = page.flatMap(({ entryId }) => entryId ?? []);
    const payloads = await payloadsOf(context.db, entryIds, BACKTEST_LIMITS.evidenceBytes);
    const trials = [];
    for (const run of page) {
      const trial = tryRun(run, payloads.get(run.entryId ?? 0));
      // It may fail before it is awaited below.
      trial.catch(() => {});
      trials.push(trial);
      await nextTurn();
      if (isOver()) break;
    }
    for (const [at, tried] of (await Promise.all(trials)).entries()) count(page[at] as ListedRun, tried);
    const last = page[trials.length - 1];
    cursor = last?.cursor;
    result.backTo = last?.startedAt.toISOString() ?? result.backTo;
    if (trials.length === listed.length) return result;
    if (isOver() || result.tried + result.leftOut >= BACKTEST_LIMITS.runs) return { ...result, next: cursor ?? null };
  }
}
