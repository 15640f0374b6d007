// Has the agent got worse? The exact, one-sided Cochran–Mantel–Haenszel test, with each task as a stratum.
import { groupBy } from "../../lib/group.js";
import type { CanaryResult, Regression } from "../history/schema.js";

/** Half of the one false alert in 100 nights that is allowed: leaving red nights out of a baseline flatters it a little. */
export const ALPHA = 0.005;

/** One task's scored attempts. */
export interface Score {
  task: string;
  scored: number;
  passed: number;
  realDate: boolean;
}

export function scoresOf(results: Pick<CanaryResult, "task" | "outcome" | "realDate">[]): Score[] {
  const scored = results.filter(({ outcome }) => outcome !== "error");
  return [...groupBy(scored, ({ task }) => task)].map(([task, own]) => ({
    task,
    scored: own.length,
    passed: own.filter(({ outcome }) => outcome === "pass").length,
    realDate: own.some(({ realDate }) => realDate),
  }));
}

/**
 * If nothing has changed, each task's passes fall on its baseline attempts and tonight's at random. That gives the
 * exact chance of as few passes tonight as there were. With one attempt on each side it is McNemar's exact test.
 */
export function compareWithBaseline(baseline: Score[], tonight: Score[]): Regression | undefined {
  const earlier = new Map(baseline.map((score) => [score.task, score]));
  const pairs = tonight.flatMap((now) => {
    const before = earlier.get(now.task);
    if (!before || now.realDate || before.realDate) return [];
    return [{ now, before, is: now.passed / now.scored, was: before.passed / before.scored }];
  });
  if (pairs.length === 0) return undefined;

  const sum = (value: (pair: (typeof pairs)[number]) => number) =>
    pairs.reduce((total, pair) => total + value(pair), 0);
  let chances: Float64Array = Float64Array.of(1);
  let fewest = 0;
  for (const { now, before } of pairs) {
    const own = hypergeometric(now.scored + before.scored, now.passed + before.passed, now.scored);
    chances = convolve(chances, own.chances);
    fewest += own.fewest;
  }
  const atMost = chances.subarray(0, sum(({ now }) => now.passed) - fewest + 1);
  const pValue = Math.min(
    1,
    atMost.reduce((total, chance) => total + chance, 0),
  );
  const byFall = pairs.toSorted((a, b) => b.was - b.is - (a.was - a.is));
  return {
    alert: pValue <= ALPHA,
    pValue,
    tasks: pairs.length,
    baselinePassRate: sum(({ was }) => was) / pairs.length,
    passRate: sum(({ is }) => is) / pairs.length,
    worse: byFall.filter(({ was, is }) => was > 0.5 && is <= 0.5).map(({ now }) => now.task),
    better: byFall
      .filter(({ was, is }) => was <= 0.5 && is > 0.5)
      .map(({ now }) => now.task)
      .reverse(),
  };
}

/** The chances of `fewest`, `fewest + 1`, … passes among `drawn` of `total` attempts. */
function hypergeometric(total: number, passes: number, drawn: number): { fewest: number; chances: number[] } {
  const fewest = Math.max(0, drawn - (total - passes));
  const logs = [0];
  for (let x = fewest; x < Math.min(drawn, passes); x++) {
    const step = ((passes - x) * (drawn - x)) / ((x + 1) * (total - passes - drawn + x + 1));
    logs.push((logs.at(-1) as number) + Math.log(step));
  }
  const peak = Math.max(...logs);
  const weights = logs.map((log) => Math.exp(log - peak));
  const whole = weights.reduce((sum, weight) => sum + weight, 0);
  return { fewest, chances: weights.map((weight) => weight / whole) };
}

function convolve(left: Float64Array, right: number[]): Float64Array {
  if (right.length === 1) return left;
  const sums = new Float64Array(left.length + right.length - 1);
  for (const [shift, chance] of right.entries()) {
    for (let at = 0; at < left.length; at++)
      sums[at + shift] = (sums[at + shift] as number) + (left[at] as number) * chance;
  }
  return sums;
}

export function describeRegression(
  { alert, pValue, tasks, baselinePassRate, passRate, worse }: Regression,
  named = 10,
): string {
  const rates = `pass@1 is ${percent(passRate)} against ${percent(baselinePassRate)} in the baseline`;
  const test = `${rates}, on ${tasks} tasks (p = ${pValue.toPrecision(2)}).`;
  if (!alert) return `No regression: ${test}`;
  const more = worse.length > named ? ` and ${worse.length - named} more` : "";
  return `The agent has got worse: ${test}${worse.length > 0 ? ` Now failing: ${worse.slice(0, named).join(", ")}${more}.` : ""}`;
}

export function percent(rate: number | null): string {
  return rate === null ? "-" : `${(100 * rate).toFixed(2)}%`;
}
