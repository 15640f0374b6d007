import { setTimeout as sleep } from "node:timers/promises";
import { startLoop } from "../service/loop.js";
import type { Monitor, Part } from "../service/monitor.js";
import { Fences } from "./fences.js";
import { gather } from "./gather.js";
import { judgeDue } from "./judge-due.js";

/** A node is woken for the evidence that it takes in. Polling finds other nodes' work, and runs whose time has come. */
const POLL_MS = 250;
/** Gathering at every wake would spend the CPU on round trips for tiny batches, and verdicts would come later. */
const LINGER_MS = 40;

/** Starts gathering evidence into runs and judging them. */
export function startRuns(monitor: Monitor, onVerdicts: () => void): Part & { wake(): void } {
  const fences = new Fences(monitor.sources, monitor.settings.runs.captureWait);
  // With two, one batch is judged while the other waits for its fence or the store.
  const judges = (monitor.db.embedded ? [POLL_MS] : [POLL_MS, 4 * POLL_MS]).map((idleMs) =>
    startLoop("judging", monitor.log, idleMs, async () => {
      const { stored, more } = await judgeDue(monitor, fences);
      if (stored > 0) onVerdicts();
      return more;
    }),
  );
  const gatherer = startLoop("gathering", monitor.log, 2 * POLL_MS, async () => {
    const { queued, more } = await gather(monitor);
    if (queued > 0) for (const judge of judges) judge.wake();
    if (!more) await sleep(LINGER_MS);
    return more;
  });
  return {
    wake: gatherer.wake,
    stop: async () => void (await Promise.all([gatherer, ...judges].map((loop) => loop.stop()))),
  };
}
