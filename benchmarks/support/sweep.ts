// Ends the processes of one benchmark, and removes its folder. It does not yield, so it can run as a process exits.
import { readdirSync, readFileSync, readlinkSync, realpathSync, rmSync } from "node:fs";

const PATIENCE_MS = 15_000;

/** The signal that ends a process, if it is the benchmark's. */
function signalFor(pid: number, folder: string): NodeJS.Signals | undefined {
  // Postgres overwrites its environment, and works in its data folder. After SIGKILL its shared memory would stay.
  if (readFileSync(`/proc/${pid}/comm`, "utf8") === "postgres\n") {
    return readlinkSync(`/proc/${pid}/cwd`).startsWith(`${realpathSync(folder)}/`) ? "SIGQUIT" : undefined;
  }
  return readFileSync(`/proc/${pid}/environ`, "utf8").split("\0").includes(`TMPDIR=${folder}`) ? "SIGKILL" : undefined;
}

/** Signals those that are left. True if there was one. */
function signalAll(folder: string): boolean {
  let found = false;
  for (const pid of readdirSync("/proc").map(Number).filter(Number.isInteger)) {
    try {
      const signal = signalFor(pid, folder);
      if (!signal) continue;
      found = true;
      process.kill(pid, signal);
      // A WAL sender may be paused.
      process.kill(pid, "SIGCONT");
    } catch {
      // It has ended, or is another user's.
    }
  }
  return found;
}

/** The benchmark's processes are those that were started with this folder as their TMPDIR. */
export function sweep(folder: string): void {
  const deadline = Date.now() + PATIENCE_MS;
  while (signalAll(folder) && Date.now() < deadline) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}
