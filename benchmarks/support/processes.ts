// What processes have used, as Linux counts it.
import { readFileSync } from "node:fs";

const MS_PER_TICK = 10;

/** The CPU time of a process and its children, ended ones included. */
export function cpuMs(pid: number): number {
  try {
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
    const own = fields.slice(11, 15).map((ticks) => Number(ticks) * MS_PER_TICK);
    return [...own, ...children.map((child) => cpuMs(Number(child)))].reduce((sum, ms) => sum + ms);
  } catch {
    // It has just ended, and counts for its parent from now on.
    return 0;
  }
}

/** NaN once the process has ended. */
export function peakMemoryMb(pid: number): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}
