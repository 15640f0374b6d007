// What a run waits for: its own end, and capture of all that it committed.

import type { Sources } from "../capture/sources.js";
import type { RunFacts } from "../model/evidence.js";
import { scopeKind } from "../model/scope.js";
import type { Assembled } from "./assemble.js";
import type { RunsContext } from "./context.js";
import type { RunSettings } from "./settings.js";
import type { ClaimedRun, Release } from "./sql/queue.js";
import type { RunSize } from "./sql/sizes.js";
import { evidenceVersion, measureRuns } from "./sql/sizes.js";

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
    private readonly sources: Pick<Sources, "fence">,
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

export interface Ending {
  ending: RunFacts["ending"];
  /** When an open run will have ended, if nothing more arrives. */
  atMs?: number;
}

/** Whether a run is over at `nowMs`. All times are the store's, so an agent's wrong clock ends no run early. */
export function endingOf(
  { parts, incomplete }: Pick<Assembled, "parts" | "incomplete">,
  size: Pick<RunSize, "lastSpanAtMs" | "lastChangeAtMs">,
  nowMs: number,
  { grace, quiet }: RunSettings,
): Ending {
  const signalled = parts.every((part) => part.end);
  if (signalled && !incomplete) return { ending: "signalled" };
  const turnsAreOver = parts.every((part) => part.end || (part.agentEnded && part.namedBy !== "conversation"));
  // A write with no span may be a call in progress.
  const lastHeardMs = incomplete ? Math.max(size.lastSpanAtMs, size.lastChangeAtMs) : size.lastSpanAtMs;
  const atMs = lastHeardMs + (turnsAreOver ? Math.min(grace, quiet) : quiet);
  if (nowMs < atMs) return { ending: "open", atMs };
  return { ending: signalled ? "signalled" : "assumed" };
}

/** A run whose spans all came before a fence that has passed, or that has waited long enough for one. */
export interface Fenced {
  run: ClaimedRun;
  size: RunSize;
  sources: string[];
  throughMs: number;
  /** Sources that it has stopped waiting for. */
  behind: string[];
}

/** Parts claimed runs into those whose changes are all stored, and those that go back to the queue. */
export async function fenceRuns(
  { db, sources, settings }: RunsContext,
  fences: Fences,
  claimed: ClaimedRun[],
): Promise<{ fenced: Fenced[]; waiting: Release[] }> {
  const nowMs = (claimed[0] as ClaimedRun).now_ms;
  const sourcesOf = (run: ClaimedRun): string[] => sources.namesFor(scopeKind(run.scope), run.agent);
  const names = [...new Set(claimed.flatMap(sourcesOf))];
  const through = new Map(
    await Promise.all(names.map(async (name) => [name, await fences.through(name, nowMs)] as const)),
  );
  const sizes = await measureRuns(
    db,
    claimed.map(({ pk }) => pk),
  );

  const fenced: Fenced[] = [];
  const waiting: Release[] = [];
  for (const run of claimed) {
    const size = sizes.get(run.pk);
    if (!size || evidenceVersion(size) === run.settled_version) {
      waiting.push({ run });
      continue;
    }
    const own = sourcesOf(run);
    const throughMs = Math.min(nowMs, ...own.map((name) => through.get(name) as number));
    const lagging = own.filter((name) => (through.get(name) as number) < nowMs);
    const waitedMs = nowMs - Math.max(size.lastSpanAtMs, throughMs);
    const behind = waitedMs > settings.captureWait ? lagging : [];
    if (size.lastSpanAtMs <= throughMs || behind.length > 0)
      fenced.push({ run, size, sources: own, throughMs, behind });
    else waiting.push({ run, dueAtMs: lagging.length > 0 ? retryAtMs(run, size) : nowMs });
  }
  return { fenced, waiting };
}

/** The longer a run has waited, the less often it is looked at. */
export function retryAtMs(run: ClaimedRun, size: RunSize): number {
  const waitedMs = run.now_ms - Math.max(size.lastSpanAtMs, size.lastChangeAtMs);
  return run.now_ms + Math.min(Math.max(waitedMs / 10, 250), 30_000);
}
