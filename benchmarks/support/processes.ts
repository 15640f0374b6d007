// What processes have used, as Linux counts it.
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { sum } from "./estimate.js";
import { until } from "./time.js";

const MS_PER_TICK = 10;
const GLANCE_MS = 100;

/** The CPU time of a process and its children, ended ones included. */
export function cpuMs(pid: number): number {
  try {
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
    const own = fields.slice(11, 15).map((ticks) => Number(ticks) * MS_PER_TICK);
    return sum([...own, ...children.map((child) => cpuMs(Number(child)))]);
  } catch {
    // It has just ended, and counts for its parent from now on.
    return 0;
  }
}

/** NaN once the process has ended. */
export function peakMemoryMb(pid: number): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

export function untilIdle(pid: number): Promise<void> {
  const isIdle = async (): Promise<boolean> => {
    const before = cpuMs(pid);
    await sleep(GLANCE_MS);
    return cpuMs(pid) - before <= MS_PER_TICK;
  };
  return until(`process ${pid} to rest`, isIdle, 0);
}

/** How many cores the machine keeps busy just now. */
export async function busyCores(): Promise<number> {
  const busyMs = (): number => sum(cpus().map(({ times }) => times.user + times.nice + times.sys));
  const before = busyMs();
  await sleep(5 * GLANCE_MS);
  return (busyMs() - before) / (5 * GLANCE_MS);
}
