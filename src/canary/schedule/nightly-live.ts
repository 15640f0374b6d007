import { InputError } from "../../lib/errors.js";
import { type Pack, readPack } from "../../packs/pack.js";
import type { Sql } from "../../store/db.js";
import type { CanaryContext } from "../context.js";
import type { CanaryResult } from "../history/schema.js";
import { summaryOf } from "../history/schema.js";
import type { Attempt } from "../live/attempt.js";
import { Entry, type Journal } from "../live/journal.js";
import { type LiveRun, runLive } from "../live/live.js";
import { playOf } from "../replay/plan.js";
import { reasonOf } from "../report/failures.js";
import { describeRegression, percent } from "../report/regression.js";
import { buildReport, type Report } from "../report/report.js";
import { suiteOf } from "../settings.js";
import { replayHere } from "./nightly-replay.js";
import { appendCanaryJournal, baselineScores, type CanaryOutcome, readCanaryJournal } from "./sql.js";

/** With a larger share of system errors, a night says too little about the agent. */
const MAX_ERROR_SHARE = 0.05;

export async function liveNight(
  context: CanaryContext,
  canaryRunId: number,
  signal: AbortSignal,
): Promise<CanaryOutcome> {
  const { pack: dir, live: settings } = context.settings;
  if (!dir || !settings) throw new InputError("canary.live needs canary.pack, as `canary record` makes it");
  const pack = await readPack(dir);
  const pass = async (retryErrors: boolean) =>
    runLive({ pack, settings, journal: await storeJournal(context.db, canaryRunId), retryErrors, signal });
  const first = await pass(false);
  const run = !first.stopped && first.attempts.some(({ error }) => error) ? await pass(true) : first;
  signal.throwIfAborted();

  const baseline = await baselineScores(context.db, suiteOf(settings), settings.baselineNights);
  const report = buildReport(run.attempts, { prices: settings.prices, k: settings.attempts, baseline });
  const { scope, runIds } = await showFailures(context, pack, run.attempts, signal);
  const results = run.attempts.map(
    (attempt): CanaryResult => ({
      task: attempt.task,
      domain: attempt.domain,
      label: `attempt ${attempt.id.split("#").at(-1)}`,
      outcome: attempt.outcome,
      realDate: attempt.realDate,
      runId: runIds.get(attempt.id) ?? null,
      detail: reasonOf(attempt),
    }),
  );
  const conclusion = conclude(run, report);
  const summary = {
    ...summaryOf(results),
    redDomains: conclusion.stage && redDomains(run, report),
    regression: report.regression,
    report: JSON.parse(JSON.stringify(report)),
  };
  return { ...conclusion, scope, summary, results };
}

/** A run that stopped early has let every domain down, and so names none. */
function redDomains({ attempts, stopped }: LiveRun, { regression, domains }: Report): string[] {
  const worse = new Set(regression?.alert ? regression.worse : []);
  const fell = new Set(attempts.filter(({ task }) => worse.has(task)).map(({ domain }) => domain));
  return Object.entries(domains)
    .filter(([name, { errors, attempts }]) => !stopped && (fell.has(name) || errors > MAX_ERROR_SHARE * attempts))
    .map(([name]) => name);
}

function conclude({ attempts, planned, stopped }: LiveRun, report: Report): Pick<CanaryOutcome, "stage" | "message"> {
  const { regression, overall, errors } = report;
  const stop = stopped && `The run stopped after ${attempts.length} of ${planned} attempts: ${stopped.message}.`;
  const broken =
    overall.errors > 0 &&
    `${overall.errors} of ${attempts.length} attempts ended in a system error, most often: ${errors[0]?.message}.`;
  const score = regression
    ? describeRegression(regression)
    : `pass@1 is ${percent(overall.passAt1)}, with no baseline yet.`;
  const message = [stop, attempts.length > overall.errors && score, broken].filter(Boolean).join(" ");
  if (regression?.alert) return { stage: "agent", message };
  return stopped || overall.errors > MAX_ERROR_SHARE * planned ? { stage: "system", message } : { message };
}

/** Replays the failed attempts, so that the console can open each as a run. The night's result does not depend on it. */
async function showFailures(context: CanaryContext, pack: Pack, attempts: Attempt[], signal: AbortSignal) {
  const runIds = new Map<string, string>();
  try {
    const plays = attempts
      .filter(({ outcome, effectsHidden }) => outcome === "fail" && !effectsHidden)
      .map((attempt) => playOf({ pack }, attempt));
    if (plays.length === 0) return { runIds };
    const { scope, results, failure } = await replayHere(context, { pack }, plays, signal);
    if (failure) context.log.warn(failure, "not every failed attempt can be opened as a run");
    for (const { play, runId, seen } of results) if (seen) runIds.set(play.run.id, runId);
    return { scope, runIds };
  } catch (err) {
    context.log.warn({ err }, "the failed attempts cannot be opened as runs");
    return { runIds };
  }
}

async function storeJournal(sql: Sql, canaryRunId: number): Promise<Journal> {
  return {
    entries: (await readCanaryJournal(sql, canaryRunId)).map((text) => Entry.parse(JSON.parse(text))),
    append: (entry) => appendCanaryJournal(sql, canaryRunId, JSON.stringify(entry)),
  };
}
