import { SingleBar } from "cli-progress";
import type { OnProgress } from "../../canary/pool.js";

/** Runs some work under a progress bar on standard error. In a log, the bar is a line every ten seconds. */
export async function withProgress<T>(unit: string, work: (onProgress: OnProgress) => Promise<T>): Promise<T> {
  const bar = new SingleBar({
    format: `[{bar}] {value}/{total} ${unit}, {duration_formatted}`,
    stream: process.stderr,
    noTTYOutput: true,
    notTTYSchedule: 10_000,
    linewrap: true,
  });
  let started = false;
  try {
    return await work((done, total) => {
      if (started) bar.update(done);
      else bar.start(total, done);
      started = true;
    });
  } finally {
    if (started) bar.stop();
  }
}
