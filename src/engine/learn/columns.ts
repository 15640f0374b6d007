// Finds what each column of the written rows goes by: an argument, a result, its earlier value, or nothing at all.

import type { Json } from "../../lib/json.js";
import { fingerprint, isNumeric, isRedacted } from "../cel/equality.js";
import { OPERATORS } from "../cel/operators.js";
import { microsOf } from "../cel/time.js";
import type { NetChange } from "../judge/net-changes.js";
import type { Expect } from "../rules/format.js";
import { fieldPath, type Observation } from "./traffic.js";

/** Traffic holds faults too, so a pattern may have this share of exceptions. */
const EXCEPTIONS = 0.02;
/** With fewer rows than this, a value that never varies may be chance. */
const ROWS_FOR_A_CONSTANT = 10;
/** How many values must agree before a column is tied to something of another name. */
const VALUES_FOR_A_LINK = 3;

export interface Sample {
  values: Observation["values"];
  change: NetChange;
}

export interface Link {
  expect: Expect[string];
  /** It holds for `support` of the `outOf` rows that it speaks of. */
  support: number;
  outOf: number;
}

export function isUsual(count: number, outOf: number): boolean {
  return count > 0 && outOf - count <= outOf * EXCEPTIONS;
}

export function cellOf({ change }: Sample, column: string): Json {
  return (change.after ?? change.before)?.[column] ?? null;
}

export function isSame(a: Json, b: Json): boolean {
  return a === b || fingerprint(a) === fingerprint(b);
}

function measure(expect: Link["expect"], samples: Sample[], holds: (sample: Sample) => boolean): Link | undefined {
  const support = samples.filter(holds).length;
  return isUsual(support, samples.length) ? { expect, support, outOf: samples.length } : undefined;
}

export function pathsOf(samples: Sample[]): string[] {
  const paths = [...new Set(samples.flatMap(({ values }) => [...values.keys()]))];
  // What was asked for says more than what the tool claims.
  return [...paths.filter((path) => path.startsWith("args")), ...paths.filter((path) => !path.startsWith("args"))];
}

/** The argument or result that a column repeats: always, or whenever that is given. */
export function linkToValue(column: string, samples: Sample[], paths: string[]): Link | undefined {
  const isNamesake = (path: string): boolean => path.endsWith(column) || column.endsWith(`_${path.split(".").at(-1)}`);
  for (const path of [...paths.filter(isNamesake), ...paths.filter((other) => !isNamesake(other))]) {
    const at = ({ values }: Sample): Json => values.get(path) ?? null;
    const holds = (sample: Sample): boolean => isSame(at(sample), cellOf(sample, column));
    const given = samples.filter((sample) => at(sample) !== null);
    const whenGiven = measure({ when: `${path} != null`, equals: path }, given, holds);
    if (
      !whenGiven ||
      (!isNamesake(path) && new Set(given.map((sample) => fingerprint(at(sample)))).size < VALUES_FOR_A_LINK)
    )
      continue;
    return measure(path, samples, holds) ?? whenGiven;
  }
  return undefined;
}

/** A counter or a balance: the earlier value, plus or minus something. */
export function linkToEarlier(column: string, samples: Sample[], paths: string[]): Link | undefined {
  const earlier = ({ change }: Sample): Json => change.before?.[column] ?? null;
  if (samples.length < VALUES_FOR_A_LINK || !samples.every((sample) => isNumeric(earlier(sample)))) return undefined;
  // A step that never varied matches any number that happens to be the same, unless their names share a word.
  const isPlausible = (path: string): boolean =>
    new Set(samples.map(({ values }) => values.get(path))).size > 1 ||
    path.split(/[._]/).some((word) => column.split("_").includes(word));
  for (const path of [...paths.filter(isPlausible), "1"]) {
    for (const sign of ["+", "-"] as const) {
      const link = measure(`${fieldPath("before", column)} ${sign} ${path}`, samples, (sample) => {
        const step = path === "1" ? 1 : (sample.values.get(path) ?? null);
        return (
          isNumeric(step) &&
          Number(step) !== 0 &&
          isSame(OPERATORS[sign](earlier(sample), step), cellOf(sample, column))
        );
      });
      if (link) return link;
    }
  }
  return undefined;
}

export function linkToConstant(column: string, samples: Sample[]): Link | undefined {
  const value = cellOf(samples[0] as Sample, column);
  const isPlain =
    typeof value !== "string" || (/^[\w -]{0,40}$/.test(value) && microsOf(value) === undefined && !isRedacted(value));
  if (samples.length < ROWS_FOR_A_CONSTANT || !isPlain || (typeof value === "object" && value !== null))
    return undefined;
  return measure(typeof value === "string" ? [value] : value, samples, (sample) =>
    isSame(value, cellOf(sample, column)),
  );
}
