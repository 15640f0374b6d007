import type { Monitor } from "../../service/monitor.js";
import type { CanaryOutcome } from "../../store/canary-schedule.js";
import type { CanaryResult } from "../history/schema.js";
import { withOwnTarget } from "../replay/own-target.js";
import { defaultPlays, type Play, type Suite } from "../replay/plan.js";
import { type Replay, replay } from "../replay/replay.js";
import { openSuite } from "../replay/suite.js";
import { concludeReplay } from "../replay/summary.js";
import { summaryOf } from "./tally.js";

export async function replayNight(monitor: Monitor, signal: AbortSignal): Promise<CanaryOutcome> {
  const suite = await openSuite(monitor.settings.canary);
  const played = await replayHere(monitor, suite, await defaultPlays(suite), signal);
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
  return { ...concludeReplay(played), scope: played.scope, summary: summaryOf(results), results };
}

/** One replay at a time in a node, since a scratch database in its process has one name. */
const turns = new WeakMap<Monitor, Promise<unknown>>();

export function replayHere(monitor: Monitor, suite: Suite, plays: Play[], signal: AbortSignal): Promise<Replay> {
  const timeoutMs = monitor.settings.canary.verdictTimeout;
  const played = Promise.resolve(turns.get(monitor)).then(() =>
    withOwnTarget(monitor, (target) => replay({ suite, plays, target, timeoutMs, signal })),
  );
  turns.set(
    monitor,
    played.catch(() => {}),
  );
  return played;
}
