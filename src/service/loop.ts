import type { Logger } from "pino";

export interface Loop {
  /** Runs the step now, or once more as soon as it has finished. */
  wake(): void;
  /** Resolves when the step in progress has finished. */
  stop(): Promise<void>;
}

const MAX_BACKOFF_MS = 5000;

/**
 * Runs a step until stopped. A step gives true when more work is waiting; otherwise the loop rests for `idleMs`.
 * A step that throws is logged, and tried again with backoff.
 */
export function startLoop(name: string, log: Logger, idleMs: number, step: () => Promise<unknown>): Loop {
  let stopped = false;
  let woken = false;
  let failures = 0;
  let endRest = (): void => {};

  const rest = (ms: number): Promise<void> =>
    new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      endRest = () => {
        clearTimeout(timer);
        resolve();
      };
    });

  const running = (async () => {
    while (!stopped) {
      woken = false;
      try {
        // PGlite answers without a turn of the event loop, so a busy loop has to give one.
        await new Promise(setImmediate);
        const more = (await step()) === true;
        failures = 0;
        if (!more && !woken && !stopped) await rest(idleMs);
      } catch (err) {
        log.error({ err }, `${name} failed, and will be tried again`);
        if (!stopped) await rest(Math.min(100 * 2 ** failures++, MAX_BACKOFF_MS));
      }
    }
  })();

  return {
    wake() {
      woken = true;
      if (failures === 0) endRest();
    },
    stop() {
      stopped = true;
      endRest();
      return running;
    },
  };
}
