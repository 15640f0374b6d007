import { pause } from "../lib/concurrency.js";
import { type Part, startLoop } from "../lib/loop.js";
import type { VerdictEvent } from "../model/verdict.js";
import type { Sql } from "../store/db.js";
import { Candidates } from "./candidates.js";
import { ChecksInForce } from "./checks-in-force.js";
import type { LearningContext } from "./context.js";
import { learnNext } from "./learn.js";
import { insertCandidates } from "./sql/sample.js";

const POLL_MS = 1000;

export interface Learning extends LearningContext, Part {
  inForce: ChecksInForce;
  /** Notes runs to learn from, in the transaction that stores their verdicts. */
  noteVerdicts(tx: Sql, events: VerdictEvent[]): Promise<void>;
}

export function startLearning(context: LearningContext): Learning {
  const { log, settings } = context;
  const inForce = new ChecksInForce(context);
  const candidates = new Candidates();
  const stopping = new AbortController();

  async function step(): Promise<boolean> {
    const startedAt = performance.now();
    if (!(await learnNext(context, stopping.signal))) return false;
    inForce.refresh();
    // However many agents there are, most of the process's time is left to judging.
    await pause(performance.now() - startedAt, stopping.signal);
    return true;
  }
  const loop = settings.enabled ? startLoop("learning", log, POLL_MS, step) : undefined;

  return {
    ...context,
    inForce,
    noteVerdicts: (tx, events) => insertCandidates(tx, settings.enabled ? candidates.among(events) : []),
    async stop() {
      stopping.abort();
      await loop?.stop();
    },
  };
}
