import type { Decimal } from "decimal.js";
import type { Json } from "../../lib/json.js";

/** Null where the input cannot be of the type. Undefined where Postgres may read it, and we cannot. */
export type Reading<T> = T | null | undefined;

/** How the values of one Postgres type are read, told apart and ranked. */
export interface Kind<T = unknown> {
  name: string;
  family: Family;
  /** Settles which of two kinds of one family reads both values. */
  precedence?: number;
  /** Reads a value as Postgres reads a parameter of this type. */
  read(value: NonNullable<Json>): Reading<T>;
  /** For a type that Postgres writes in a form that `read` does not take. */
  readCell?(value: NonNullable<Json>): Reading<T>;
  /** Values are equal exactly when their keys are, unless one is vague. */
  key(value: T): string;
  /** Whether it may equal a value with another key. */
  vague?(value: T): boolean;
  /** Negative, zero or positive. Undefined where the order cannot be told. */
  compare?(a: T, b: T): number | undefined;
  /** What is left of it in a column with a length or a scale. */
  store?(value: T): T;
  /** The value for another type to read, where its own text would not do. */
  cast?(value: T): Json;
  /** The value in arithmetic. */
  number?(value: T): Decimal;
}

/** When kinds of two families meet, the later one reads both values, as a cast to it would. */
export const FAMILIES = ["json", "text", "number", "time", "other"] as const;
export type Family = (typeof FAMILIES)[number];

export function order<T extends bigint | number | string>(a: T, b: T): number {
  return a < b ? -1 : Number(a > b);
}

/** A scalar as a driver sends it, without the white space that most types allow around it. */
export function spelling(value: NonNullable<Json>): string {
  return typeof value === "object" ? "" : String(value).trim();
}

/** Reads all, or says why not. One that is invalid settles the matter. */
export function readAll<T>(readings: Reading<T>[]): Reading<T[]> {
  if (readings.includes(null)) return null;
  return readings.includes(undefined) ? undefined : (readings as T[]);
}

/** Ranks by the first items that differ, and then by length. */
export function compareLists<T>(a: T[], b: T[], compare: (a: T, b: T) => number | undefined): number | undefined {
  for (let at = 0; at < a.length && at < b.length; at++) {
    const result = compare(a[at] as T, b[at] as T);
    if (result !== 0) return result;
  }
  return a.length - b.length;
}
