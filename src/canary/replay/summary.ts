import { Stage } from "../history/schema.js";
import type { Played, Replay } from "./replay.js";

export interface Conclusion {
  /** The stage at fault. Green has none. */
  stage?: Stage;
  message: string;
}

export function isRight({ seen, problem }: Played): boolean {
  return seen !== undefined && problem === undefined;
}

/** Blames the earliest stage that has a problem, since the later ones depend on it. */
export function concludeReplay({ results, failure }: Replay): Conclusion {
  const counts = countsOf(results);
  const red = (stage: Stage, why: string): Conclusion => ({
    stage,
    message: `Red at stage "${stage}": ${why.replace(/\.$/, "")}. ${counts}`,
  });
  for (const stage of Stage.options) {
    const [first, ...others] = results.filter(({ problem }) => problem?.stage === stage);
    const more = others.length > 0 ? ` (and ${others.length} more)` : "";
    if (first) return red(stage, `run ${first.play.run.id}${more}: ${first.problem?.message}`);
    if (failure?.stage === stage) return red(stage, failure.message);
  }
  const musts = new Set(results.map(({ play }) => play.must));
  if (musts.has("pass") && !musts.has("fail")) return red("judge", "the rules catch no seeded fault in any task");
  return { message: `Green. ${counts}` };
}

function countsOf(results: Played[]): string {
  const share = (some: Played[]) => `${some.filter(isRight).length} of ${some.length}`;
  const [references = [], faults = []] = ["pass", "fail"].map((must) =>
    results.filter(({ play }) => play.must === must),
  );
  const unplayed = results.filter(({ seen, problem }) => !seen && !problem).length;
  const faultless = references.length - faults.length;
  return [
    references.length > 0
      ? `${share(references)} reference runs passed, and ${share(faults)} seeded faults were caught.`
      : `${share(results)} runs got the offline judge's verdict.`,
    ...(faultless > 0 ? [`Tasks with no fault that is caught offline: ${faultless}.`] : []),
    ...(unplayed > 0 ? [`Not played: ${unplayed}.`] : []),
  ].join(" ");
}
