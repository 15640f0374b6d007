// Reads a value as the type that an operation needs, or says why it cannot.
import type { Decimal } from "decimal.js";
import { exactNumber, isRow, type Json, type Row } from "../../lib/json.js";
import { Exact } from "../values/numbers.js";
import { isInfinite } from "../values/times.js";
import { bare, Typed } from "../values/typed.js";
import { equal, isNumeric, isRedacted, REDACTED } from "./equality.js";
import { NotKnown, RuleError } from "./halt.js";
import type { World } from "./scope.js";
import { microsOf } from "./time.js";

const MAX_DIGITS = 1000;

export function mismatch(value: Json, wanted: string): Error | typeof REDACTED {
  return isRedacted(value) ? REDACTED : new RuleError(`expected ${wanted}, got ${JSON.stringify(value).slice(0, 60)}`);
}

function notFinite(value: Json): NotKnown {
  return new NotKnown(`it reckons with ${JSON.stringify(value)}, which is not finite`);
}

/** A value as arithmetic takes it: money as its amount, an interval or a time of day as seconds. */
export function operand(value: Json): Json {
  if (!(value instanceof Typed)) return value;
  const { kind, json, reading } = value;
  if (kind.family === "number" && typeof json === "number") return json;
  if (reading === null || reading === undefined) return json;
  const number = kind.number?.(reading);
  if (number ? !number.isFinite() : typeof reading === "number" && !Number.isFinite(reading)) throw notFinite(value);
  return number ? number.toFixed() : value.cast;
}

export function asDecimal(given: Json): Decimal {
  const value = operand(given);
  if (!isNumeric(value)) throw mismatch(value, "a number");
  if (typeof value === "string" && value.length > MAX_DIGITS) throw new RuleError("a number is too long");
  return new Exact(value);
}

export function fromDecimal(value: Decimal): Json {
  if (Math.abs(value.e) > MAX_DIGITS) throw new RuleError("a number is too long");
  return value.isZero() ? 0 : exactNumber(value.toFixed());
}

export function asInteger(given: Json): number {
  const value = operand(given);
  const number = isNumeric(value) ? Number(value) : Number.NaN;
  if (!Number.isSafeInteger(number)) throw mismatch(value, "a whole number");
  return number;
}

export function asText(given: Json): string {
  const value = given instanceof Typed && given.kind.family === "text" ? given.cast : bare(given);
  if (typeof value === "object" || isRedacted(value)) throw mismatch(value, "text");
  return String(value);
}

/** Microseconds since 1970, where the value is a time. It may be infinite. */
export function timeIn(value: Json): bigint | undefined {
  if (!(value instanceof Typed)) return microsOf(value);
  return value.kind.family === "time" ? ((value.reading as bigint | null) ?? undefined) : microsOf(value.cast);
}

export function asMicros(value: Json): bigint {
  const micros = timeIn(value);
  if (micros === undefined) throw mismatch(value, "a date or timestamp");
  if (isInfinite(micros)) throw notFinite(value);
  return micros;
}

/** Null counts as false. */
export function asBoolean(given: Json): boolean {
  const value = bare(given);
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

/** A map's key for a value. A UUID or a citext also finds one that is spelt another way. */
export function keyFor(map: Json, value: Json): string {
  const text = asText(value);
  if (!(value instanceof Typed) || !isRow(map) || Object.hasOwn(map, text)) return text;
  const spelt = value.kind.name === "uuid" || value.kind.name.startsWith("citext") || value.kind.family === "number";
  return (spelt ? Object.keys(map).find((key) => equal(value, key)) : undefined) ?? text;
}

/** `computed` says that the name comes from the data, so that it cannot be a typo in a rule. */
export function fieldOf(world: World, value: Json, name: string, computed = false): Json {
  if (value === null) return null;
  if (!isRow(value)) throw mismatch(value, `something with a field "${name}"`);
  const field = Object.hasOwn(value, name) ? value[name] : undefined;
  return field === undefined ? world.absent(value, name, computed) : field;
}

/** Charges for a pass over all of a value. */
export function weigh(world: World, given: Json): void {
  const value = bare(given);
  world.spend(typeof value === "string" ? 1 + (value.length >> 4) : 1);
  if (typeof value !== "object" || value === null) return;
  for (const item of Array.isArray(value) ? value : Object.values(value)) weigh(world, item);
}
