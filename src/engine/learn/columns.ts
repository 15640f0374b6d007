// Finds what each column of the written rows goes by: an argument, a result, its earlier value, or nothing at all.

import type { Json } from "../../lib/json.js";
import { fingerprint, isNumeric, isRedacted } from "../cel/equality.js";
import { OPERATORS } from "../cel/operators.js";
import { microsOf } from "../cel/time.js";
import type { NetChange } from "../judge/net-changes.js";
import type { Expect } from "../rules/format.js";
import { agrees } from "../stock/comparison.js";
import { isIdentifier, plainName, wordsOf } from "../stock/names.js";
import { fieldPath, isList, type Observation } from "./traffic.js";

/** Traffic holds faults too, so a pattern may have this share of exceptions. */
const EXCEPTIONS = 0.02;
/** A pattern that chance cannot explain may have this share, so that a recurring bug does not wipe it out. */
export const RECURRING_EXCEPTIONS = 1 / 3;
/** With fewer runs than this, a value that never varies may be chance. */
const RUNS_FOR_A_CONSTANT = 10;
/** How many values must agree before a column is tied to something of another name. */
const VALUES_FOR_A_LINK = 3;
const VALUES_BEYOND_CHANCE = 8;
/** A list may be sorted or sifted on its way in, which a few short ones do not show. */
export const LISTS_FOR_A_LINK = 10;

export interface Sample {
  call: Observation;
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

/** How many samples bear a pattern out, or none if too many do not, or one that a person has vouched for. */
export function supportOf(samples: Sample[], holds: (sample: Sample) => boolean, share = EXCEPTIONS): number {
  let exceptions = 0;
  for (const sample of samples) {
    if (!holds(sample) && (sample.call.vouched || ++exceptions > samples.length * share)) return 0;
  }
  return samples.length - exceptions;
}

/** A link to a value that is worked out from the call. `fewest` is how many different values must bear it out. */
function measure(
  expect: Link["expect"],
  column: string,
  samples: Sample[],
  expectedOf: (sample: Sample) => Json | undefined,
  fewest: number,
): Link | undefined {
  const values = new Set<string>();
  let isTidied = false;
  const holds = (sample: Sample): boolean => {
    const [expected, actual] = [expectedOf(sample), cellOf(sample, column)];
    if (expected === undefined) return false;
    const same = isSame(expected, actual);
    if (same) values.add(fingerprint(actual));
    else isTidied ||= agrees(expected, actual) === true;
    return same;
  };
  const support = supportOf(samples, holds, RECURRING_EXCEPTIONS);
  // A tool that rounds or trims now and then has no bug.
  const isFirm = !isTidied && (isUsual(support, samples.length) || values.size >= VALUES_BEYOND_CHANCE);
  return support > 0 && values.size >= fewest && isFirm ? { expect, support, outOf: samples.length } : undefined;
}

export function pathsOf(samples: Sample[]): string[] {
  const paths = [...new Set(samples.flatMap(({ call }) => [...call.values.keys()]))];
  // What was asked for says more than what the tool claims.
  return [...paths.filter((path) => path.startsWith("args")), ...paths.filter((path) => !path.startsWith("args"))];
}

function lastName(path: string): string {
  return path.split(/[.[]/).at(-1) as string;
}

/** Whether a path has a column's name, or that with its table's before it, as `order_id` has for `orders.id`. */
function isNamesake(path: string, column: string, table: string): boolean {
  const [name, own] = [plainName(lastName(path)), plainName(column)];
  const prefix = name.endsWith(own) ? name.slice(0, name.length - own.length) : undefined;
  if (prefix !== undefined) return prefix === "" || prefix === "new" || plainName(table).includes(prefix);
  return !isIdentifier(column) && own.endsWith(name);
}

/** The argument or result that a column repeats: always, or whenever that is given. */
export function linkToValue(column: string, samples: Sample[], paths: string[]): Link | undefined {
  const namesakes = paths.filter((path) => isNamesake(path, column, (samples[0] as Sample).change.table));
  for (const path of new Set([...namesakes, ...paths])) {
    const at = ({ call }: Sample): Json => call.values.get(path) ?? null;
    const given = samples.filter((sample) => at(sample) !== null);
    if (given.length < LISTS_FOR_A_LINK && given.some((sample) => isList(at(sample)))) continue;
    const fewest = namesakes.includes(path) ? 1 : VALUES_FOR_A_LINK;
    const whenGiven = measure({ when: `${path} != null`, equals: path }, column, given, at, fewest);
    if (!whenGiven) continue;
    const isNullOtherwise = samples.every((sample) => at(sample) !== null || cellOf(sample, column) === null);
    return isNullOtherwise ? measure(path, column, samples, at, fewest) : whenGiven;
  }
  return undefined;
}

/** An amount that is stored in cents or in whole units, or with its sign turned. */
export function linkToScaled(column: string, samples: Sample[], paths: string[]): Link | undefined {
  if (!samples.every((sample) => isNumeric(cellOf(sample, column)))) return undefined;
  for (const path of paths) {
    for (const [operator, factor] of [
      ["*", 100],
      ["/", 100],
      ["*", -1],
    ] as const) {
      const scaled = ({ call }: Sample): Json | undefined => {
        const value = call.values.get(path) ?? null;
        return isNumeric(value) ? OPERATORS[operator](value, factor) : undefined;
      };
      const link = measure(`${path} ${operator} ${factor}`, column, samples, scaled, VALUES_FOR_A_LINK);
      if (link) return link;
    }
  }
  return undefined;
}

/** A counter or a balance: the earlier value, plus or minus something. */
export function linkToEarlier(column: string, samples: Sample[], paths: string[]): Link | undefined {
  const earlier = ({ change }: Sample): Json => change.before?.[column] ?? null;
  if (samples.length < VALUES_FOR_A_LINK || !samples.every((sample) => isNumeric(earlier(sample)))) return undefined;
  // A step that never varied matches any number that happens to be the same, unless their names share a word.
  const isPlausible = (path: string): boolean =>
    new Set(samples.map(({ call }) => call.values.get(path))).size > 1 ||
    wordsOf(path).some((word) => wordsOf(column).includes(word));
  for (const path of [...paths.filter(isPlausible), "1"]) {
    for (const sign of ["+", "-"] as const) {
      const moved = (sample: Sample): Json | undefined => {
        const step = path === "1" ? 1 : (sample.call.values.get(path) ?? null);
        return isNumeric(step) && Number(step) !== 0 ? OPERATORS[sign](earlier(sample), step) : undefined;
      };
      const link = measure(`${fieldPath("before", column)} ${sign} ${path}`, column, samples, moved, 1);
      if (!link) continue;
      // From zero, adding a value and setting it look the same, and the next call may show either.
      const isOpen = sign === "+" && samples.every((sample) => Number(earlier(sample)) === 0);
      return isOpen ? { ...link, expect: { oneOf: `[${link.expect}, ${path}]` } } : link;
    }
  }
  return undefined;
}

/** A state, a flag or a small number that the tool sets itself. An id or a name would only show who has called so far. */
export function linkToConstant(column: string, samples: Sample[]): Link | undefined {
  const value = cellOf(samples[Math.floor(samples.length / 2)] as Sample, column);
  const isPlain =
    typeof value !== "string" || (/^[\w -]{0,40}$/.test(value) && microsOf(value) === undefined && !isRedacted(value));
  if (!isPlain || (typeof value === "object" && value !== null)) return undefined;
  if (value !== null && (isIdentifier(column) || /name$/i.test(column))) return undefined;
  if (new Set(samples.map(({ call }) => call.run)).size < RUNS_FOR_A_CONSTANT) return undefined;
  const support = supportOf(samples, (sample) => isSame(value, cellOf(sample, column)));
  const expect = typeof value === "string" ? [value] : value;
  return support > 0 ? { expect, support, outOf: samples.length } : undefined;
}
