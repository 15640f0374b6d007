// Sends in the background, in order, a batch at a time. OpenTelemetry's batch processor gives a failed batch up,
// and floods the exporter when many runs flush at once.

import { context, ROOT_CONTEXT } from "@opentelemetry/api";
import { suppressTracing } from "@opentelemetry/core";
import { backoffMs } from "../lib/backoff.js";
import { ambient, OUTSIDE_ANY_CALL } from "./context.js";
import { DeliveryError, HungUp, Refusal, type Report, TooLarge } from "./failures.js";

const DELAY_MS = 200;
const MAX_RETRY_DELAY_MS = 5000;
const BATCH_ITEMS = 512;
const BATCH_BYTES = 2 * 1024 * 1024;
const MAX_WAITING_BYTES = 32 * 1024 * 1024;
/** A body under this size is below any proxy's limit, so hanging up on it means an outage. */
const SMALL_BYTES = 64 * 1024;
const HANG_UPS_UNTIL_TOO_LARGE = 3;

export interface Outbox<T> {
  add(item: T, bytes: number): void;
  /** Sends soon, or at the next retry while tries are failing. */
  hurry(): void;
  /** Sends now. True once all that was added before has gone out; false as soon as a try fails. */
  flush(): Promise<boolean>;
  /** Stops trying. */
  close(): void;
}

export function createOutbox<T>(
  what: string,
  send: (items: T[]) => Promise<unknown>,
  report: Report,
  /** What to send in place of an item that is too large by itself. */
  shrink?: (item: T) => T,
): Outbox<T> {
  const waiting: { item: T; bytes: number; shrunk?: boolean }[] = [];
  let flushes: { through: number; resolve(sent: boolean): void }[] = [];
  let [waitingBytes, added, done, failures] = [0, 0, 0, 0];
  let [sending, soon, closed] = [false, false, false];
  let [batchBytes, hangUps] = [BATCH_BYTES, 0];
  let timer: NodeJS.Timeout | undefined;

  function schedule(delayMs: number): void {
    clearTimeout(timer);
    if (closed) return;
    soon = delayMs === 0;
    const untraced = (): unknown => context.with(suppressTracing(ROOT_CONTEXT), drain);
    timer = ambient.run(OUTSIDE_ANY_CALL, () => setTimeout(untraced, delayMs));
    // A first try keeps a short script alive. A monitor that is down must not.
    if (failures > 0) timer.unref();
  }

  function answerFlushes(sent: boolean): void {
    for (const flush of flushes) if (!sent || flush.through <= done) flush.resolve(sent);
    flushes = flushes.filter((flush) => sent && flush.through > done);
  }

  /** The items at the front that fit in a batch, or else the first alone. */
  function nextBatch(): { count: number; bytes: number } {
    let [count, bytes] = [0, 0];
    for (const next of waiting) {
      if (count === BATCH_ITEMS || (count > 0 && bytes + next.bytes > batchBytes)) break;
      count++;
      bytes += next.bytes;
    }
    return { count, bytes };
  }

  /** Whether the next try will be smaller than the batch that has just failed. */
  function makeSmaller(cause: unknown, count: number, bytes: number): boolean {
    const suspected = cause instanceof HungUp && bytes > SMALL_BYTES;
    if (!(cause instanceof TooLarge || suspected)) return false;
    if (count > 1) {
      batchBytes = bytes / 2;
      return true;
    }
    const [only] = waiting;
    if (!only || !shrink || only.shrunk || (suspected && ++hangUps < HANG_UPS_UNTIL_TOO_LARGE)) return false;
    Object.assign(only, { item: shrink(only.item), shrunk: true });
    report(new DeliveryError(`${what}: one is too large, and is sent without its long values`, cause));
    return true;
  }

  async function drain(): Promise<void> {
    sending = true;
    soon = false;
    timer = undefined;
    while (waiting.length > 0 && !closed) {
      const { count, bytes } = nextBatch();
      try {
        await send(waiting.slice(0, count).map(({ item }) => item));
      } catch (cause) {
        if (makeSmaller(cause, count, bytes)) continue;
        report(
          new DeliveryError(`${what} ${cause instanceof Refusal ? "were refused" : "could not be sent yet"}`, cause),
        );
        answerFlushes(false);
        if (!(cause instanceof Refusal)) {
          schedule(backoffMs(failures++, { firstMs: DELAY_MS, maxMs: MAX_RETRY_DELAY_MS }));
          break;
        }
      }
      waiting.splice(0, count);
      waitingBytes -= bytes;
      done += count;
      [failures, hangUps] = [0, 0];
      answerFlushes(true);
    }
    if (waiting.length === 0) batchBytes = BATCH_BYTES;
    sending = false;
  }

  return {
    add(item, bytes) {
      if (closed || waitingBytes + bytes > MAX_WAITING_BYTES) {
        report(new DeliveryError(`${what} are dropped: ${closed ? "the SDK was shut down" : "too many are waiting"}`));
        return;
      }
      waiting.push({ item, bytes });
      waitingBytes += bytes;
      added++;
      if (!sending && !timer) schedule(DELAY_MS);
    },
    hurry() {
      if (!sending && failures === 0 && waiting.length > 0 && !soon) schedule(0);
    },
    flush() {
      if (done === added || closed) return Promise.resolve(done === added);
      if (!sending && !soon) schedule(0);
      return new Promise((resolve) => flushes.push({ through: added, resolve }));
    },
    close() {
      closed = true;
      clearTimeout(timer);
      answerFlushes(false);
    },
  };
}

/** What `promise` gives, or `fallback` if it takes longer than `ms`. */
export function orAfter<T>(ms: number, fallback: T, promise: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout;
  const late = new Promise<T>((resolve) => {
    timer = setTimeout(resolve, ms, fallback);
  });
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}
