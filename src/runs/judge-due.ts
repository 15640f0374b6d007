// Takes the runs that are due from the queue to their verdicts.
import { scopeKind } from "../model/scope.js";
import type { Monitor } from "../service/monitor.js";
import { type ClaimedRun, claimRuns, type Release, releaseRuns } from "../store/run-queue.js";
import { evidenceVersion, measureRuns, type RunSize } from "../store/runs.js";
import { piecesOf } from "./batches.js";
import { commitVerdicts, type Reached } from "./commit.js";
import { decide, type Question } from "./decide.js";
import { endingOf } from "./ending.js";
import { type Case, evidenceOf } from "./evidence.js";
import type { Fences } from "./fences.js";
import { loadRuns } from "./load.js";
import { rulesFor } from "./rules-in-force.js";

const BATCH = 200;

/** A run whose spans all came before a fence that has passed, or that has waited long enough for one. */
interface Fenced {
  run: ClaimedRun;
  size: RunSize;
  sources: string[];
  throughMs: number;
  /** Sources that it has stopped waiting for. */
  behind: string[];
}

/** Judges one batch. Says how many verdicts were stored, and whether more runs are due. */
export async function judgeDue(monitor: Monitor, fences: Fences): Promise<{ stored: number; more: boolean }> {
  const claimed = await claimRuns(monitor.db, BATCH);
  if (claimed.length === 0) return { stored: 0, more: false };
  const { fenced, waiting } = await fenceRuns(monitor, fences, claimed);
  await releaseRuns(monitor.db, waiting);
  let stored = 0;
  for (const piece of piecesOf(fenced, monitor.settings.runs.maxBytes, ({ size }) => size.bytes)) {
    stored += await judgeFenced(monitor, piece);
  }
  return { stored, more: true };
}

async function fenceRuns(
  { db, sources, settings }: Monitor,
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
    const behind = waitedMs > settings.runs.captureWait ? lagging : [];
    if (size.lastSpanAtMs <= throughMs || behind.length > 0)
      fenced.push({ run, size, sources: own, throughMs, behind });
    else waiting.push({ run, dueAtMs: lagging.length > 0 ? retryAtMs(run, size) : nowMs });
  }
  return { fenced, waiting };
}

/** The longer a run has waited, the less often it is looked at. */
function retryAtMs(run: ClaimedRun, size: RunSize): number {
  const waitedMs = run.now_ms - Math.max(size.lastSpanAtMs, size.lastChangeAtMs);
  return run.now_ms + Math.min(Math.max(waitedMs / 10, 250), 30_000);
}

async function judgeFenced(monitor: Monitor, fenced: Fenced[]): Promise<number> {
  const limits = monitor.settings.runs;
  const releases: Release[] = [];
  const cases: (Case & Fenced & { endsAtMs?: number })[] = [];
  for (const [index, assembled] of (await loadRuns(monitor, fenced)).entries()) {
    const one = fenced[index] as Fenced;
    // Whatever took the run's evidence away is still to be gathered, and queues the run again if it lives on.
    if (!assembled) releases.push({ run: one.run });
    else {
      const nowMs = one.behind.length > 0 ? one.run.now_ms : one.throughMs;
      const { ending, atMs } = endingOf(assembled, one.size, nowMs, limits);
      cases.push({ ...one, scope: one.run.scope, assembled, ending, endsAtMs: atMs, seenThroughMs: one.throughMs });
    }
  }

  const questions: Question[] = [];
  for (const [index, evidence] of (await evidenceOf(monitor, cases)).entries()) {
    const { scope, sources, assembled } = cases[index] as Case;
    questions.push({
      evidence,
      sources,
      schema: assembled.schema,
      rules: await rulesFor(monitor, scope, evidence.run.agent),
    });
  }

  const reached: Reached[] = [];
  for (const [index, { verdict, interrupted }] of (await decide(monitor, questions)).entries()) {
    const { run, size, behind, endsAtMs } = cases[index] as (typeof cases)[number];
    const retryMs = retryAtMs(run, size);
    if (interrupted && run.now_ms - size.lastSpanAtMs < limits.captureWait) {
      releases.push({ run, dueAtMs: retryMs });
      continue;
    }
    const nextMs = Math.min(
      endsAtMs ?? Infinity,
      verdict.recheckAtMs ?? Infinity,
      behind.length > 0 ? retryMs : Infinity,
    );
    // A time that has passed already is waiting for its fence.
    const dueAtMs = nextMs === Infinity ? undefined : nextMs > run.now_ms ? nextMs : retryMs;
    releases.push({ run, dueAtMs });
    reached.push({
      run,
      size,
      verdict,
      evidence: (questions[index] as Question).evidence,
      settled: dueAtMs === undefined,
    });
  }

  return commitVerdicts(monitor, reached, {
    rejudged: false,
    finish: (tx, stale) =>
      releaseRuns(
        tx,
        releases.map((release) => (stale.has(release.run.pk) ? { ...release, dueAtMs: release.run.now_ms } : release)),
      ),
  });
}
