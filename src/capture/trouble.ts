// Puts a source's health into words. The console bundles this file, so it imports only types.
import type { SourceHealth } from "./health.js";

/** What keeps a source's changes from arriving, and what to do. Nothing where they do arrive. */
export function troubleOf({ state, problem, watchedTables }: SourceHealth): string | undefined {
  if (problem) return problem;
  return {
    capturing: watchedTables === 0 ? "none of its tables is watched. Run `writewatch setup --apply`" : undefined,
    behind: "its changes arrive late, and verdicts wait for them. If the lag grows, run `writewatch doctor`",
    starting: "capture has not begun yet. If that lasts, run `writewatch doctor`",
    stopped: "no node is reading it. One should take over within 12 seconds. If none does, read the log",
    no_answer: "it does not answer. Run `writewatch doctor`",
  }[state];
}
