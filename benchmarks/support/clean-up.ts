// Nothing that the benchmark starts or writes outlives it, however it ends.
import { spawn } from "node:child_process";
import { chmodSync, mkdtempSync } from "node:fs";
import type { Socket } from "node:net";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { sweep } from "./sweep.js";

const cleanUps: (() => unknown)[] = [];

/** Has something stopped when the figure is done. */
export function later(cleanUp: () => unknown): void {
  cleanUps.push(cleanUp);
}

export async function cleanUp(): Promise<void> {
  for (let last = cleanUps.pop(); last; last = cleanUps.pop()) await last();
}

/** From here on, temporary files go in one folder. It is swept when this process ends, with all that it has started. */
export function sweepAtExit(): void {
  const folder = mkdtempSync(join(tmpdir(), "writewatch-bench-"));
  // Under root, Postgres runs as another user.
  chmodSync(folder, 0o755);
  const script = fileURLToPath(new URL("./watchdog.ts", import.meta.url));
  const watchdog = spawn(process.execPath, ["--import", "tsx", script, folder], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  watchdog.unref();
  (watchdog.stdin as Socket).unref();
  process.env.TMPDIR = folder;
  process.once("exit", () => {
    sweep(folder);
    watchdog.kill();
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  }
}
