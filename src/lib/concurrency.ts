import { setTimeout as sleep } from "node:timers/promises";
/** Shares work among callers. Each gets the result of a run that began after its call, so none is stale. */
export function coalesce<T>(work: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    if (next) return next;
    const started = running.then(() => {
      next = undefined;
      return work();
    });
    next = started;
    running = started.catch(() => {});
    return started;
  };
}

/** A wait that can be cut short. A notification while nobody waits cuts short the next one. */
export class Notifier {
  #notified = false;
  #end: (() => void) | undefined;

  notify(): void {
    this.#notified = true;
    this.#end?.();
  }

  async wait(ms: number): Promise<void> {
    // Even when notified it takes a turn of the event loop, which PGlite's answers do not.
    await new Promise<void>((resolve) => {
      if (this.#notified) return void setImmediate(resolve);
      const timer = setTimeout(resolve, ms);
      this.#end = () => {
        clearTimeout(timer);
        resolve();
      };
    });
    this.#notified = false;
    this.#end = undefined;
  }
}

/** Sleeps, or less if the signal comes first. It never throws. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => {});
}
