// A run's life, from top to bottom: gather, wait, look up, judge, commit. Any node can take any step.

import { setTimeout as sleep } from "node:timers/promises";
import { heapBytes } from "../evidence/weight.js";
import { messageOf } from "../lib/errors.js";
import { isolating, piecesOf } from "../lib/group.js";
import { type Loop, startLoop } from "../lib/loop.js";
import type { Evidence } from "../model/evidence.js";
import type { Assembled } from "./assemble.js";
import { commitVerdicts, type Reached } from "./commit.js";
import type { RunsContext } from "./context.js";
import { evidenceOf, type ReadyRun, SourceViews } from "./evidence.js";
import { gather } from "./gather.js";
import { Gathered } from "./gathered.js";
import { type JudgeResult, judgeWithLookups } from "./judge.js";
import type { SizedRun } from "./load.js";
import { loadRuns } from "./load.js";
import { addVerifySteps, repairEndsAtMs } from "./repairs.js";
import { rulesFor } from "./rules-in-force.js";
import { claimRuns, noteTryAlone, putOffRun, type Release, releaseRuns } from "./sql/queue.js";
import { type Ending, endingOf, type Fenced, Fences, fenceRuns, retryAtMs } from "./wait.js";

const BATCH = 200;
const MAX_CLAIMS_IN_BATCH = 2;
const MAX_TRIES_ALONE = 3;
/** A node is woken for the evidence that it takes in. Polling finds other nodes' work, and runs whose time has come. */
const POLL_MS = 250;
/** Gathering at every wake would spend the CPU on round trips for tiny batches, and verdicts would come later. */
const LINGER_MS = 40;

export interface PipelineContext extends RunsContext {
  /** The calls of these traces that asked for approval, each with the last time at which it was still waiting. */
  awaitedCalls(traceIds: string[]): Promise<{ traceId: string; spanId: string; waitedAtMs: number }[]>;
}

/** Starts the loops. Wake it when evidence has been stored. */
export function startPipeline(given: PipelineContext): Loop {
  const context = { ...given, gathered: new Gathered() };
  // 1. Gather: map the traces that have new evidence to runs, and queue those runs.
  const gatherer = startLoop("gathering", context.log, 2 * POLL_MS, async () => {
    const { queued, more } = await gather(context);
    if (queued > 0) for (const judge of judges) judge.wake();
    if (!more) await sleep(LINGER_MS);
    return more;
  });
  const fences = new Fences(context.sources, context.settings.captureWait);
  // With two, one batch is judged while the other waits for its fence or the store.
  const judges = (context.db.embedded ? [POLL_MS] : [POLL_MS, 4 * POLL_MS]).map((idleMs) =>
    startLoop("judging", context.log, idleMs, () => judgeDue(context, fences)),
  );
  return {
    wake: gatherer.wake,
    stop: async () => void (await Promise.all([gatherer, ...judges].map((loop) => loop.stop()))),
  };
}

/** Takes one batch of runs from the queue. True if there was one. */
async function judgeDue(context: PipelineContext, fences: Fences): Promise<boolean> {
  const claimed = await claimRuns(context.db, BATCH);
  if (claimed.length === 0) return false;

  // 2. Wait: a run goes on only once capture has stored all that was committed before its last span came.
  const { fenced, waiting } = await fenceRuns(context, fences, claimed);
  await releaseRuns(context.db, waiting);
  // One bad run holds up only itself: a batch that fails is halved, and runs whose node died are judged one by one.
  const orphaned = fenced.filter(({ run }) => run.claims > MAX_CLAIMS_IN_BATCH);
  const usual = fenced.filter(({ run }) => run.claims <= MAX_CLAIMS_IN_BATCH);
  const putOff = async ({ run }: Fenced, err: unknown): Promise<void> => {
    await putOffRun(context.db, run.pk, messageOf(err));
    context.log.error({ err, run: run.id }, "a run could not be judged, and is put off");
  };
  for (const piece of piecesOf(usual, context.settings.maxBytes, ({ size }) => heapBytes(size))) {
    await isolating(piece, (some) => judgeFenced(context, some), putOff);
  }
  for (const one of orphaned) {
    await noteTryAlone(context.db, one.run.pk);
    const unreadable = one.run.tries_alone >= MAX_TRIES_ALONE ? "each node that read it stopped" : undefined;
    await judgeFenced(context, [{ ...one, unreadable }]).catch((err) => putOff(one, err));
  }
  return true;
}

type LoadedRun = Fenced & ReadyRun & { endsAtMs?: number };

async function judgeFenced(context: PipelineContext, fenced: (Fenced & SizedRun)[]): Promise<void> {
  const releases: Release[] = [];
  const ready: LoadedRun[] = [];
  for (const [index, assembled] of (await loadRuns(context, fenced)).entries()) {
    const one = fenced[index] as Fenced;
    // Whatever took the run's evidence away is still to be gathered, and queues the run again if it lives on.
    if (assembled) ready.push(withEnding(context, one, assembled));
    else releases.push({ run: one.run });
  }
  await holdForApprovals(context, ready);
  const views = new SourceViews(context.sources);
  const evidence = await evidenceOf(context, ready, views);
  await addVerifySteps(
    context.db,
    ready.map(({ run }, index) => ({ runPk: run.pk, evidence: evidence[index] as Evidence })),
  );

  // 3. Look up, and 4. judge: the judge names the rows that it lacks, and is asked again once they are read.
  const inputs = [];
  for (const [index, { scope, sources, assembled }] of ready.entries()) {
    const rules = await rulesFor(context, scope, assembled.facts.agent);
    inputs.push({ scope, evidence: evidence[index] as Evidence, rules, sources });
  }
  const results = await judgeWithLookups(context, inputs, views);

  // 5. Commit: the verdicts, their audit entries, their alerts and the end of the leases, all or none.
  const reached: Reached[] = [];
  for (const [index, one] of ready.entries()) {
    const { run, size } = one;
    const { verdict, applied, mendable, interrupted } = results[index] as JudgeResult;
    if (interrupted && run.now_ms - size.lastSpanAtMs < context.settings.captureWait) {
      releases.push({ run, dueAtMs: retryAtMs(run, size) });
      continue;
    }
    const mayRepair = mendable && run.verdict !== "fail";
    const repairMs = mayRepair ? await repairEndsAtMs(context, one, verdict) : 0;
    if (repairMs > run.now_ms) {
      releases.push({ run, dueAtMs: Math.min(repairMs, nextLookAtMs(one, verdict.recheckAtMs) ?? repairMs) });
      continue;
    }
    const dueAtMs = nextLookAtMs(one, verdict.recheckAtMs);
    releases.push({ run, dueAtMs });
    reached.push({
      run,
      size,
      verdict,
      applied,
      offers: one.assembled.parts.flatMap(({ offers = [] }) => offers),
      evidence: evidence[index] as Evidence,
      settled: dueAtMs === undefined,
    });
  }
  await commitVerdicts(context, reached, {
    rejudged: false,
    finish: (tx, stale) =>
      releaseRuns(
        tx,
        releases.map((release) => (stale.has(release.run.pk) ? { ...release, dueAtMs: release.run.now_ms } : release)),
      ),
  });
}

/** A call sends no span while it waits for a person. Its run is quiet then, and must not be judged as if it were over. */
async function holdForApprovals(context: PipelineContext, ready: LoadedRun[]): Promise<void> {
  const quiet = ready.filter(({ ending }) => ending === "assumed");
  if (quiet.length === 0) return;
  const awaited = await context.awaitedCalls(quiet.flatMap(({ size }) => size.traceIds));
  for (const { traceId, spanId, waitedAtMs } of awaited.toSorted((a, b) => a.waitedAtMs - b.waitedAtMs)) {
    for (const one of quiet.filter(({ size }) => size.traceIds.includes(traceId))) {
      if (one.assembled.parts.some(({ callOfSpan }) => callOfSpan.has(spanId))) continue;
      Object.assign(one, withEnding(context, one, one.assembled, waitedAtMs));
    }
  }
}

function withEnding({ settings }: RunsContext, one: Fenced & SizedRun, assembled: Assembled, heardAtMs = 0): LoadedRun {
  const size = { ...one.size, lastSpanAtMs: Math.max(one.size.lastSpanAtMs, heardAtMs) };
  const nowMs = one.behind.length > 0 ? one.run.now_ms : one.throughMs;
  // A run that cannot be read will not be read at its end either.
  const { ending, atMs }: Ending = one.unreadable ? { ending: "assumed" } : endingOf(assembled, size, nowMs, settings);
  return { ...one, scope: one.run.scope, assembled, ending, endsAtMs: atMs, seenThroughMs: one.throughMs };
}

/** When a judged run is to be judged again: at its end, when a window closes, or once capture has caught up. */
function nextLookAtMs({ run, size, behind, endsAtMs }: LoadedRun, recheckAtMs: number | undefined): number | undefined {
  const retryMs = retryAtMs(run, size);
  const nextMs = Math.min(endsAtMs ?? Infinity, recheckAtMs ?? Infinity, behind.length > 0 ? retryMs : Infinity);
  if (nextMs === Infinity) return undefined;
  // A time that has passed already is waiting for its fence.
  return nextMs > run.now_ms ? nextMs : retryMs;
}
