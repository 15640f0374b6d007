import type { Logger } from "pino";
import { backoffMs } from "./backoff.js";
import { Notifier, pause } from "./concurrency.js";

export interface Loop {
  /** Runs the step now, or once more as soon as it has finished. */
  wake(): void;
  /** Resolves when the step in progress has finished. */
  stop(): Promise<void>;
}

const RETRY = { firstMs: 100, maxMs: 5000 };

/**
 * Runs a step until stopped. A step gives true when more work is waiting; otherwise the loop rests for `idleMs`.
 * A step that throws is logged, and tried again with backoff.
 */
export function startLoop(name: string, log: Logger, idleMs: number, step: () => Promise<unknown>): Loop {
  const stopping = new AbortController();
  let notifier = new Notifier();

  const running = (async () => {
    for (let failures = 0; !stopping.signal.aborted; ) {
      // The step that is about to run answers every wake so far.
      notifier = new Notifier();
      try {
        // PGlite answers without a turn of the event loop, so a busy loop has to give one.
        await new Promise(setImmediate);
        const more = (await step()) === true;
        failures = 0;
        if (!more) await notifier.wait(idleMs);
      } catch (err) {
        log.error({ err }, `${name} failed, and will be tried again`);
        await pause(backoffMs(failures++, RETRY), stopping.signal);
      }
    }
  })();

  return {
    wake: () => notifier.notify(),
    stop() {
      stopping.abort();
      notifier.notify();
      return running;
    },
  };
}

/** Something that runs for as long as the node does. */
export interface Part {
  stop(): Promise<void>;
}
