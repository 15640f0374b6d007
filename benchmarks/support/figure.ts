import { type Estimate, meanOf, ratioOf, spellEstimate, type Target } from "./estimate.js";

export interface Measured extends Estimate {
  /** The absolute rates behind the value, its baseline's among them. A line each. */
  details: string[];
}

export interface Figure {
  name: string;
  target: Target;
  /** `scale` multiplies every size and duration. What it starts is stopped for it, through `later`. */
  measure(scale: number): Promise<Measured>;
}

export const scaled = (size: number, scale: number): number => Math.ceil(size * scale);

/** Runs every side once a round, and changes who goes first, so that all meet the same noise. */
export async function takeTurns<Side extends string, Result>(
  rounds: number,
  sides: Record<Side, () => Promise<Result>>,
): Promise<Record<Side, Result[]>> {
  const names = Object.keys(sides) as Side[];
  const results = Object.fromEntries(names.map((name) => [name, [] as Result[]])) as Record<Side, Result[]>;
  for (let round = 0; round < rounds; round++) {
    for (const name of round % 2 === 0 ? names : names.toReversed()) results[name].push(await sides[name]());
  }
  return results;
}

/** One side's rounds as a line, with their ratio to a baseline's where that is given. */
export function lineOf(label: string, unit: string, rounds: number[], baseline?: number[]): string {
  const against = baseline ? `, which gives ${spellEstimate(ratioOf(rounds, baseline))}` : "";
  return `${label}: ${spellEstimate(meanOf(rounds))} ${unit}${against}`;
}

type Side = [label: string, turn: () => Promise<number>];

export interface Comparison {
  unit: string;
  rounds: number;
  /** Rounds that come first, and are not counted. */
  warmUps?: number;
  subject: Side;
  baseline: Side;
  /** They take their turns too, and are each set against the baseline in a line. */
  others?: Side[];
}

/** The ratio of a subject to its baseline, from turns that they take. */
export async function compare(comparison: Comparison): Promise<Measured> {
  const { unit, rounds, warmUps = 1, subject, baseline, others = [] } = comparison;
  const sides = Object.fromEntries([subject, baseline, ...others]);
  await takeTurns(warmUps, sides);
  const results = await takeTurns(rounds, sides);
  const of = ([label]: Side): number[] => results[label] as number[];
  return {
    ...ratioOf(of(subject), of(baseline)),
    details: [
      ...[subject, baseline].map((side) => lineOf(side[0], unit, of(side))),
      ...others.map((side) => lineOf(side[0], unit, of(side), of(baseline))),
    ],
  };
}

export function withNotes(measured: Measured, ...notes: string[]): Measured {
  return { ...measured, details: [...measured.details, ...notes] };
}
