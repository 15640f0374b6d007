// Reads a value as the type that an operation needs, or says why it cannot.
import { Decimal } from "decimal.js";
import { exactNumber, isRow, type Json, type Row } from "../../lib/json.js";
import { isNumeric, isRedacted, REDACTED } from "./equality.js";
import { RuleError } from "./halt.js";
import type { World } from "./scope.js";
import { microsOf } from "./time.js";

/** Wide enough that sums and products of database numbers are never rounded. */
const Exact = Decimal.clone({ precision: 200 });
const MAX_DIGITS = 1000;

export function mismatch(value: Json, wanted: string): Error | typeof REDACTED {
  return isRedacted(value) ? REDACTED : new RuleError(`expected ${wanted}, got ${JSON.stringify(value).slice(0, 60)}`);
}

export function asDecimal(value: Json): Decimal {
  if (!isNumeric(value)) throw mismatch(value, "a number");
  if (typeof value === "string" && value.length > MAX_DIGITS) throw new RuleError("a number is too long");
  return new Exact(value);
}

export function fromDecimal(value: Decimal): Json {
  if (Math.abs(value.e) > MAX_DIGITS) throw new RuleError("a number is too long");
  return value.isZero() ? 0 : exactNumber(value.toFixed());
}

export function asInteger(value: Json): number {
  const number = isNumeric(value) ? Number(value) : Number.NaN;
  if (!Number.isSafeInteger(number)) throw mismatch(value, "a whole number");
  return number;
}

export function asText(value: Json): string {
  if (typeof value === "object" || isRedacted(value)) throw mismatch(value, "text");
  return String(value);
}

export function asMicros(value: Json): bigint {
  const micros = microsOf(value);
  if (micros === undefined) throw mismatch(value, "a date or timestamp");
  return micros;
}

/** Null counts as false. */
export function asBoolean(value: Json): boolean {
  if (typeof value !== "boolean" && value !== null) throw mismatch(value, "true or false");
  return value === true;
}

/** Null counts as empty. */
export function asList(value: Json): Json[] {
  if (value !== null && !Array.isArray(value)) throw mismatch(value, "a list");
  return value ?? [];
}

/** Null counts as empty. */
export function asMap(value: Json): Row {
  if (value !== null && !isRow(value)) throw mismatch(value, "a map");
  return value ?? {};
}

/** A value that is not a list is a list of one. */
export function asChoices(value: Json): Json[] {
  return Array.isArray(value) ? value : [value];
}

export function fieldOf(world: World, value: Json, name: string): Json {
  if (value === null) return null;
  if (!isRow(value)) throw mismatch(value, `something with a field "${name}"`);
  const field = Object.hasOwn(value, name) ? value[name] : undefined;
  return field === undefined ? world.absent(value, name) : field;
}

/** Charges for a pass over all of a value. */
export function weigh(world: World, value: Json): void {
  world.spend(typeof value === "string" ? 1 + (value.length >> 4) : 1);
  if (typeof value !== "object" || value === null) return;
  for (const item of Array.isArray(value) ? value : Object.values(value)) weigh(world, item);
}
