// Captures one source for as long as this node holds its lease.

import { randomUUID } from "node:crypto";
import { insertChanges, type MarkedChange } from "../evidence/changes.js";
import { Notifier } from "../lib/concurrency.js";
import { messageOf } from "../lib/errors.js";
import { startLoop } from "../lib/loop.js";
import { redactChange } from "../redaction/change.js";
import { holdLease } from "../store/lease.js";
import { type Batch, EVERY_TABLE, type Feed, type Watermark } from "./feed.js";
import { withoutSchema } from "./names.js";
import type { Watch } from "./settings.js";
import type { CaptureOptions } from "./sources.js";
import { insertJournal, pruneJournal } from "./sql/journal.js";
import {
  type Gap,
  holderTransaction,
  type Lease,
  readSource,
  releaseLease,
  renewLease,
  type SourceState,
  saveGap,
  saveProgress,
  takeLease,
} from "./sql/sources.js";
import { saveTableGaps } from "./sql/surveys.js";

/** With the lease of 10 seconds, another node takes over within 12. */
const RETRY_MS = 2000;
const RENEW_MS = 2500;
/** Heartbeats move the slot and the watermark while the watched tables are idle. */
export const HEARTBEAT_MS = 5000;
const PRUNE_MS = 60_000;

export function gapBeforeCapture(source: string, toMs: number): Gap {
  return { fromMs: 0, toMs, reason: `Capture of source "${source}" had not begun.` };
}

/** From when the journal has all of a table's changes. Rules may name it without its schema. */
export function journalStart(since: Record<string, number>, table: string): number | undefined {
  const name = [EVERY_TABLE, table, withoutSchema(table)].find((each) => Object.hasOwn(since, each));
  return name === undefined ? undefined : since[name];
}

export interface Holder {
  readonly holding: boolean;
  /** This node's last try at capture failed. */
  readonly failing: boolean;
  /** Resolves when the first try has begun to capture, has failed, or has found another holder. */
  tried: Promise<void>;
  /** Tries again at once. */
  wake(): void;
  stop(): Promise<void>;
}

export function startHolder(
  watch: Watch,
  feed: Feed,
  options: CaptureOptions & { alone: boolean; onBegin(): Promise<unknown>; onWatermark(watermark: Watermark): void },
): Holder {
  const { db, redactor } = options;
  const log = options.log.child({ source: watch.name });
  const stopping = new AbortController();
  const notifier = new Notifier();
  let holding = false;
  let lastProblem: string | undefined;
  /** A lease that could not be given back, as the store was away. Left alone, it would hold up capture until it ran out. */
  let unreleased: { lease: Lease; problem: string | null } | undefined;
  let markTried = (): void => {};
  const tried = new Promise<void>((resolve) => (markTried = resolve));

  async function capture(lease: Lease, signal: AbortSignal): Promise<never> {
    const state = (await readSource(db, watch.name)) as SourceState;
    let { generation, journalSince } = state;
    const { from, lost, lostSinceMs } = await feed.open(state.progress, state.reader);
    let watermarkMs = from.atMs;

    function keepUnmarked(latestMs: number): (table: string) => boolean {
      const tables = watch.canary ? [EVERY_TABLE] : options.journalTables();
      const since = Object.fromEntries(tables.map((table) => [table, journalStart(journalSince, table) ?? latestMs]));
      journalSince = since;
      const known = new Map<string, boolean>();
      return (table) => {
        if (!known.has(table)) known.set(table, journalStart(since, table) !== undefined);
        return known.get(table) as boolean;
      };
    }

    async function store({ changes, gaps, progress }: Batch): Promise<void> {
      const redacted = changes.map((change) => redactChange(change, (row) => redactor.row(change.table, row)));
      const marked = redacted.filter((change): change is MarkedChange => change.marker !== null);
      const journalled = redacted.filter(({ table }) => journalStart(journalSince, table) !== undefined);
      if (changes.length + gaps.length === 0) await saveProgress(db, lease, progress, journalSince);
      else {
        await holderTransaction(db, async (tx) => {
          await saveProgress(tx, lease, progress, journalSince);
          await saveTableGaps(tx, watch.name, gaps);
          await insertJournal(tx, watch.name, journalled);
          await insertChanges(tx, marked, watch.canary ? "canary" : "production");
        });
      }
      watermarkMs = progress.atMs;
      lastProblem = undefined;
      options.onWatermark(progress);
      if (marked.length > 0) options.onChanges();
    }

    if (lost || !state.progress) {
      const gap = state.progress
        ? {
            fromMs: lostSinceMs ?? state.progress.atMs,
            toMs: from.atMs,
            reason: `Source "${watch.name}" may have lost changes: ${lost}.`,
          }
        : gapBeforeCapture(watch.name, from.atMs - 1);
      generation++;
      keepUnmarked(0);
      await holderTransaction(db, async (tx) => {
        await saveGap(tx, lease, generation, gap);
        await saveProgress(tx, lease, from, journalSince);
        if (lostSinceMs !== undefined) await options.onLostCommits?.(tx, lostSinceMs);
      });
      if (state.progress) log.error({ gap }, "changes may have been lost");
    }

    await options.onBegin();

    const chores = [
      // A source that is down also ends the reading, and is reported there.
      startLoop("heartbeat", log, HEARTBEAT_MS, () =>
        feed
          .heartbeat()
          .then(feed.tidy)
          .catch(() => {}),
      ),
      startLoop("pruning the journal", log, Math.min(PRUNE_MS, watch.journal), () =>
        pruneJournal(db, watch.name, Math.floor(watermarkMs - watch.journal)),
      ),
    ];
    holding = true;
    markTried();
    if (!lastProblem) log.info("capturing");
    try {
      return await feed.read({ from, generation, keepUnmarked, store, signal });
    } finally {
      holding = false;
      await Promise.all(chores.map((chore) => chore.stop()));
    }
  }

  async function release(): Promise<void> {
    if (unreleased) await releaseLease(db, unreleased.lease, unreleased.problem);
    unreleased = undefined;
  }

  async function takeTurn(): Promise<void> {
    await release();
    const lease = { source: watch.name, holder: randomUUID() };
    if (!(await takeLease(db, lease, options.alone))) return;
    const renewal = { renew: () => renewLease(db, lease), everyMs: RENEW_MS, stop: stopping.signal };
    const error = await holdLease(renewal, (signal) => capture(lease, signal)).catch((error: unknown) => error);
    unreleased = { lease, problem: stopping.signal.aborted ? null : messageOf(error) };
    await release();
    throw error;
  }

  const running = (async () => {
    while (!stopping.signal.aborted) {
      await takeTurn().catch((error) => {
        if (stopping.signal.aborted || messageOf(error) === lastProblem) return;
        lastProblem = messageOf(error);
        log.warn({ problem: lastProblem }, "capture has stopped, and will be tried again");
      });
      markTried();
      if (!stopping.signal.aborted) await notifier.wait(RETRY_MS);
    }
  })();

  return {
    get holding() {
      return holding;
    },
    get failing() {
      return lastProblem !== undefined;
    },
    tried,
    wake: () => notifier.notify(),
    stop() {
      stopping.abort();
      notifier.notify();
      return running;
    },
  };
}
