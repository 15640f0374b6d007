import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 180_000;

export async function until(what: string, holds: () => Promise<boolean> | boolean, everyMs = 20): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await sleep(everyMs);
  }
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}
