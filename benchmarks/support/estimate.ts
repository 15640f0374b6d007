// A measured value with its interval, and what the interval says of a target.

export interface Estimate {
  value: number;
  low: number;
  high: number;
}

export type Target = { atLeast: number } | { atMost: number };

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** By nearest rank. */
export function quantile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1] as number;
}

/** Student's t at 97.5%, by degrees of freedom from 1. */
const STUDENT = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];
const student = (degrees: number): number => STUDENT[degrees - 1] ?? 1.96 + 2.4 / degrees + 3 / degrees ** 2;

/** The geometric mean of two or more rounds, with its 95% confidence interval: Student's, on their logarithms. */
export function meanOf(rounds: number[]): Estimate {
  if (rounds.length < 2 || !rounds.every((value) => value > 0 && Number.isFinite(value))) {
    throw new Error(`expected two or more rounds above zero, and got ${rounds.join(", ")}`);
  }
  const logs = rounds.map(Math.log);
  const mean = sum(logs) / logs.length;
  const variance = sum(logs.map((log) => (log - mean) ** 2)) / (logs.length - 1);
  const margin = student(logs.length - 1) * Math.sqrt(variance / logs.length);
  return { value: Math.exp(mean), low: Math.exp(mean - margin), high: Math.exp(mean + margin) };
}

/** Each round is set against the baseline's turn beside it, so noise that both meet cancels out. */
export function ratioOf(subject: number[], baseline: number[]): Estimate {
  return meanOf(subject.map((value, round) => value / (baseline[round] as number)));
}

/** A quantile of all rounds together. It lies between the lowest and the highest of the rounds' own. */
export function quantileOf(rounds: number[][], share: number): Estimate {
  const own = rounds.filter((round) => round.length > 0).map((round) => quantile(round, share));
  return { value: quantile(rounds.flat(), share), low: Math.min(...own), high: Math.max(...own) };
}

export function outcomeOf({ low, high }: Estimate, target: Target): "met" | "missed" | "unclear" {
  const meets = (value: number): boolean => ("atLeast" in target ? value >= target.atLeast : value <= target.atMost);
  if (meets(low) !== meets(high)) return "unclear";
  return meets(low) ? "met" : "missed";
}

export const rounded = (value: number): number => Number(value.toPrecision(3));
export const spell = (value: number): string => rounded(value).toLocaleString("en", { maximumSignificantDigits: 3 });

export function spellEstimate({ value, low, high }: Estimate): string {
  return `${spell(value)} (${spell(low)} to ${spell(high)})`;
}
