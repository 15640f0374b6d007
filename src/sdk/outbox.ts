// Sends in the background, in order, a batch at a time. OpenTelemetry's batch processor gives a failed batch up,
// and floods the exporter when many runs flush at once.

import { context, ROOT_CONTEXT } from "@opentelemetry/api";
import { suppressTracing } from "@opentelemetry/core";
import { backoffMs } from "../lib/backoff.js";
import { ambient, OUTSIDE_ANY_CALL } from "./context.js";
import { errorText } from "./serialize.js";

const DELAY_MS = 200;
const MAX_RETRY_DELAY_MS = 5000;
const BATCH_ITEMS = 512;
const BATCH_BYTES = 2 * 1024 * 1024;
const MAX_WAITING_BYTES = 32 * 1024 * 1024;

/** Sending it again would end the same way. */
export class Refusal extends Error {}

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
  report: (error: Error) => void,
): Outbox<T> {
  const waiting: { item: T; bytes: number }[] = [];
  let flushes: { through: number; resolve(sent: boolean): void }[] = [];
  let [waitingBytes, added, done, failures] = [0, 0, 0, 0];
  let [sending, soon, closed] = [false, false, false];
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

  async function drain(): Promise<void> {
    sending = true;
    soon = false;
    timer = undefined;
    while (waiting.length > 0 && !closed) {
      let [count, bytes] = [0, 0];
      while (count < Math.min(waiting.length, BATCH_ITEMS) && bytes < BATCH_BYTES)
        bytes += waiting[count++]?.bytes ?? 0;
      try {
        await send(waiting.slice(0, count).map(({ item }) => item));
      } catch (cause) {
        const fate = cause instanceof Refusal ? "were refused" : "could not be sent yet";
        report(new Error(`${what} ${fate}: ${errorText(cause)}`, { cause }));
        answerFlushes(false);
        if (!(cause instanceof Refusal)) {
          schedule(backoffMs(failures++, { firstMs: DELAY_MS, maxMs: MAX_RETRY_DELAY_MS }));
          break;
        }
      }
      waiting.splice(0, count);
      waitingBytes -= bytes;
      done += count;
      failures = 0;
      answerFlushes(true);
    }
    sending = false;
  }

  return {
    add(item, bytes) {
      if (closed || waitingBytes + bytes > MAX_WAITING_BYTES) {
        report(new Error(`${what} are dropped: ${closed ? "the SDK was shut down" : "too many are waiting"}`));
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
