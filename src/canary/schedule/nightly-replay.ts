import type { CanaryContext } from "../context.js";
import type { CanaryResult } from "../history/schema.js";
import { summaryOf } from "../history/schema.js";
import { withOwnTarget } from "../replay/own-target.js";
import { defaultPlays, openSuite, type Play, type Suite } from "../replay/plan.js";
import { type Replay, replay } from "../replay/replay.js";
import { concludeReplay } from "../replay/summary.js";
import { withCases } from "./nightly-cases.js";
import type { CanaryOutcome } from "./sql.js";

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
  const outcome = { ...concludeReplay(played), scope: played.scope, summary: summaryOf(results), results };
  return withCases(outcome, context.runs, signal);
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
