import { type CaseCheck, checkCases } from "../cases/check.js";
import { caseName } from "../cases/schema.js";
import type { CanaryContext } from "../context.js";
import type { CanaryResult } from "../history/schema.js";
import { summaryOf } from "../history/schema.js";
import { withOwnTarget } from "../replay/own-target.js";
import { defaultPlays, openSuite, type Play, type Suite } from "../replay/plan.js";
import { type Replay, replay } from "../replay/replay.js";
import { type Conclusion, concludeReplay } from "../replay/summary.js";
import type { CanaryOutcome } from "./sql.js";

/** The domain under which the history lists canary cases. */
const CASES = "production";
const CASE_OUTCOMES = { agrees: "pass", disagrees: "fail", unknown: "error" } as const;
const MAX_NAMED = 5;

export async function replayNight(context: CanaryContext, signal: AbortSignal): Promise<CanaryOutcome> {
  const suite = await openSuite(context.settings);
  const played = await replayHere(context, suite, await defaultPlays(suite), signal);
  const results = played.results.map(
    ({ play, runId, seen, problem }): CanaryResult => ({
      task: play.task.id,
      domain: play.task.domain,
      label: play.label,
      outcome: problem ? "fail" : seen ? "pass" : "error",
      realDate: false,
      runId: seen ? runId : null,
      detail: problem ? `${problem.stage}: ${problem.message}` : seen ? "" : "The replay ended before this run.",
    }),
  );
  const checks = await checkCases(context.runs, signal);
  results.push(...checks.map(resultOf));
  return { ...withCases(concludeReplay(played), checks), scope: played.scope, summary: summaryOf(results), results };
}

function resultOf(check: CaseCheck): CanaryResult {
  const lacking = check.outcome === "unknown" ? " A rule needs rows that the case lacks." : "";
  return {
    task: caseName(check),
    domain: CASES,
    label: "reviewed run",
    outcome: CASE_OUTCOMES[check.outcome],
    realDate: false,
    runId: null,
    detail: check.outcome === "agrees" ? "" : check.summary + lacking,
  };
}

/** A stage of the replay that is red comes first, since the rules are only as good as the monitor. */
function withCases(replayed: Conclusion, checks: CaseCheck[]): Conclusion {
  if (checks.length === 0) return replayed;
  const [agreeing, disagreeing, unknown] = (["agrees", "disagrees", "unknown"] as const).map((outcome) =>
    checks.filter((check) => check.outcome === outcome),
  ) as [CaseCheck[], CaseCheck[], CaseCheck[]];
  const names = (some: CaseCheck[]): string =>
    some.slice(0, MAX_NAMED).map(caseName).join(", ") +
    (some.length > MAX_NAMED ? ` and ${some.length - MAX_NAMED} more` : "");
  const lacking = unknown.length > 0 ? ` Not known, for want of rows: ${names(unknown)}.` : "";
  const counts = `The rules agree with ${agreeing.length} of ${checks.length} reviewed runs.${lacking}`;
  if (replayed.stage || disagreeing.length === 0) return { ...replayed, message: `${replayed.message} ${counts}` };
  const why = `the rules disagree with the review of ${names(disagreeing)}. ${disagreeing[0]?.summary}`;
  return { stage: "rules", message: `Red at stage "rules": ${why} ${counts}` };
}

/** One replay at a time in a node, since a scratch database in its process has one name. */
const turns = new WeakMap<CanaryContext, Promise<unknown>>();

export function replayHere(context: CanaryContext, suite: Suite, plays: Play[], signal: AbortSignal): Promise<Replay> {
  const timeoutMs = context.settings.verdictTimeout;
  const played = Promise.resolve(turns.get(context)).then(() =>
    withOwnTarget(context, (target) => replay({ suite, plays, target, timeoutMs, signal })),
  );
  turns.set(
    context,
    played.catch(() => {}),
  );
  return played;
}
