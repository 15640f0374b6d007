import { createTask } from "node-cron";
import { startLoop } from "../service/loop.js";
import type { Monitor, Part } from "../service/monitor.js";
import type { CanaryKind } from "./history/schema.js";
import { Duty } from "./schedule/duty.js";
import { NIGHTLY } from "./settings.js";

/** node-cron wakes a node on time. Polling finds what it never makes up, and runs whose node has died. */
const POLL_MS = 30_000;

export async function startCanary(monitor: Monitor): Promise<Part> {
  const { canary, sources } = monitor.settings;
  // A scratch database in one node's process is hidden from the others, and a Postgres store may have others.
  const canReplay = monitor.db.embedded || sources.some((source) => source.canary);
  const line = canary.schedule ?? (canReplay || canary.live || canary.pack ? NIGHTLY : false);
  if (line === false) return { stop: async () => {} };

  const kinds: CanaryKind[] = canary.live ? ["replay", "live"] : ["replay"];
  const task = createTask(line, () => loop.wake(), { timezone: canary.timezone, suppressMissedWarning: true });
  await task.start();
  const duties = kinds.map((kind) => new Duty(monitor, kind));
  const loop = startLoop("the canary's schedule", monitor.log, POLL_MS, async () => {
    const next = task.getNextRun() as Date;
    for (const duty of duties) await duty.attend(`${line} ${canary.timezone}`, next);
  });
  return {
    async stop() {
      await task.destroy();
      await loop.stop();
      await Promise.all(duties.map((duty) => duty.stop()));
    },
  };
}
