export interface Measured {
  value: number;
  /** The absolute rates behind the value, its baseline's among them. A line each. */
  details: string[];
}

export interface Figure {
  name: string;
  target: { atLeast: number } | { atMost: number };
  /** `scale` multiplies every size and duration. What it starts is stopped for it, through `later`. */
  measure(scale: number): Promise<Measured>;
}

const cleanUps: (() => unknown)[] = [];

/** Has something stopped when the figure is done, or is interrupted. */
export function later(cleanUp: () => unknown): void {
  cleanUps.push(cleanUp);
}

export async function cleanUp(): Promise<void> {
  for (let last = cleanUps.pop(); last; last = cleanUps.pop()) await last();
}

/** By nearest rank. */
export function quantile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1] as number;
}

export const median = (values: number[]): number => quantile(values, 0.5);
export const whole = (value: number): string => Math.round(value).toLocaleString("en");

/** The median, and how far the rounds lay apart. */
export function spread(values: number[], digits = 0): string {
  const text = (value: number): string => (digits > 0 ? value.toFixed(digits) : whole(value));
  return `${text(median(values))} (${text(Math.min(...values))} to ${text(Math.max(...values))})`;
}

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

/** The median of the rounds' own ratios. */
export function ratio(measured: number[], baseline: number[]): number {
  return median(measured.map((value, round) => value / (baseline[round] as number)));
}
