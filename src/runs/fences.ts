import type { Sources } from "../capture/sources.js";

/** How long a batch waits for its fence before its runs go back to the queue. */
const WAIT_MS = 400;
/** While a source is behind, it gets a new heartbeat no more often than this. */
const PROBE_EVERY_MS = 1000;

interface Progress {
  throughMs: number;
  /** The times of the fences that have not passed yet, oldest first. */
  outstanding: number[];
}

/**
 * How far each source is known to have been captured. A fence outlives the batch that asked for it,
 * so a source that is always some seconds behind still gives verdicts, that much later.
 */
export class Fences {
  private readonly progress = new Map<string, Progress>();

  constructor(
    private readonly sources: Sources,
    private readonly patienceMs: number,
  ) {}

  /** Fences at `nowMs`, waits a little, and gives the time before which every commit has been stored. */
  async through(source: string, nowMs: number): Promise<number> {
    const progress = this.progress.get(source) ?? { throughMs: 0, outstanding: [] };
    this.progress.set(source, progress);
    const { outstanding } = progress;
    const behind = nowMs - (outstanding[0] ?? nowMs) > PROBE_EVERY_MS;
    if (behind && nowMs - (outstanding.at(-1) as number) < PROBE_EVERY_MS) return progress.throughMs;

    outstanding.push(nowMs);
    const fence = this.sources.fence(source, Math.max(this.patienceMs, 10 * WAIT_MS)).then((passed) => {
      outstanding.splice(outstanding.indexOf(nowMs), 1);
      if (passed) progress.throughMs = Math.max(progress.throughMs, nowMs);
    });
    if (!behind) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, WAIT_MS);
        void fence.then(resolve).finally(() => clearTimeout(timer));
      });
    }
    return progress.throughMs;
  }
}
