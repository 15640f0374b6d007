// One attempt, with its time limit and its system errors.
import { messageOf } from "../../lib/errors.js";
import type { RecordedRun } from "../../packs/format.js";
import { type Pack, taskOf } from "../../packs/pack.js";
import { dependsOnRealDate } from "../benchmark.js";
import type { LiveSettings } from "../settings.js";
import { SystemError } from "../system-error.js";
import type { Agent } from "./agent.js";
import { type Attempt, brokeOff } from "./attempt.js";
import { type Budget, SpendingLimit } from "./budget.js";
import { holdConversation, type Scene } from "./conversation.js";
import type { Venue } from "./venue.js";

export interface Cast {
  pack: Pack;
  settings: LiveSettings;
  agent: Agent;
  venue: Venue;
  budget: Budget;
  signal: AbortSignal;
}

/** A passing system error gives an attempt with the outcome `error`. What should stop the whole run is thrown. */
export async function playAttempt(cast: Cast, reference: RecordedRun, id: string): Promise<Attempt> {
  const { pack, settings, budget } = cast;
  const task = taskOf(pack, reference);
  const attempt: Attempt = {
    id,
    task: task.id,
    domain: task.domain,
    kind: "live",
    outcome: "error",
    calls: [],
    findings: [],
    rubrics: [],
    wrote: false,
    realDate: dependsOnRealDate(reference),
    conversation: [],
    usage: [],
  };
  const stop = new AbortController();
  const abort = () => stop.abort();
  const timer = setTimeout(abort, settings.attemptTimeout);
  cast.signal.addEventListener("abort", abort);
  const means = { pay: budget.payerFor(id), signal: stop.signal };
  try {
    cast.signal.throwIfAborted();
    const converse = (scene: Scene) => holdConversation(cast.agent, scene, attempt, settings, means);
    const passed = await cast.venue.play({ reference, attempt, means, converse });
    attempt.outcome = passed && !brokeOff(attempt) ? "pass" : "fail";
  } catch (error) {
    cast.signal.throwIfAborted();
    if (error instanceof SpendingLimit || (error instanceof SystemError && error.lasting)) throw error;
    attempt.error = stop.signal.aborted
      ? { source: "time", message: `the attempt took longer than attemptTimeout (${settings.attemptTimeout / 1000} s)` }
      : { source: error instanceof SystemError ? error.source : "unknown", message: messageOf(error) };
  } finally {
    clearTimeout(timer);
    cast.signal.removeEventListener("abort", abort);
  }
  return { ...attempt, usage: budget.usageOf(id) };
}
