// When two values are the same. A database sends numbers and times as text, so text is read as what it spells.
import { Decimal } from "decimal.js";
import { isRow, type Json } from "../../lib/json.js";
import { REDACTED_PREFIX } from "../../model/protocol.js";
import { anyOf, NotKnown } from "./halt.js";
import { microsOf } from "./time.js";

/** No leading zero and no exponent, so that postcodes and hex ids stay text. */
const NUMERIC = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/;

export const REDACTED = new NotKnown("a value that it needs is redacted");

export function isNumeric(value: Json): value is number | string {
  return typeof value === "number" || (typeof value === "string" && NUMERIC.test(value));
}

export function isRedacted(value: Json): boolean {
  return typeof value === "string" && value.startsWith(REDACTED_PREFIX);
}

export function holdsRedacted(value: Json): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).some(holdsRedacted) : isRedacted(value);
}

/** Equal values have equal fingerprints. */
export function fingerprint(value: Json): string {
  if (typeof value === "number") return Number.isSafeInteger(value) ? String(value) : new Decimal(value).toFixed();
  if (typeof value === "string") {
    if (NUMERIC.test(value)) return value.includes(".") || value === "-0" ? withoutIdleZeros(value) : value;
    const micros = microsOf(value);
    return micros === undefined ? JSON.stringify(value) : `@${micros}`;
  }
  if (Array.isArray(value)) return `[${value.map(fingerprint)}]`;
  if (!isRow(value)) return String(value);
  const names = Object.keys(value).sort();
  return `{${names.map((name) => `${JSON.stringify(name)}:${fingerprint(value[name] as Json)}`)}}`;
}

function withoutIdleZeros(decimal: string): string {
  let end = decimal.length;
  if (decimal.includes(".")) while (decimal[end - 1] === "0") end--;
  const text = decimal.slice(0, decimal[end - 1] === "." ? end - 1 : end);
  return text === "-0" ? "0" : text;
}

/** Throws NotKnown where a redacted value meets one that is not. */
export function equal(a: Json, b: Json): boolean {
  if (a === b) return true;
  if (isRedacted(a) !== isRedacted(b)) throw REDACTED;
  if (a === null || b === null) return false;
  if (typeof a !== "object" && typeof b !== "object") return mayBeSpelt(a) && fingerprint(a) === fingerprint(b);
  if (typeof a !== "object" || typeof b !== "object" || Array.isArray(a) !== Array.isArray(b)) return false;
  const [left, right] = [a, b] as [Record<string, Json>, Record<string, Json>];
  const names = Object.keys(left);
  if (names.length !== Object.keys(right).length) return false;
  return !anyOf(names, (name) => !Object.hasOwn(right, name) || !equal(left[name] as Json, right[name] as Json));
}

/** Numbers and times have several spellings, and all of them start with a digit or a minus sign. */
function mayBeSpelt(value: string | number | boolean): boolean {
  return typeof value !== "string" || value.charCodeAt(0) <= 57;
}

/** As `equal`, with the order of a list left aside. */
export function sameItems(a: Json, b: Json): boolean {
  if (!Array.isArray(a) || !Array.isArray(b)) return equal(a, b);
  if (holdsRedacted(a) !== holdsRedacted(b)) throw REDACTED;
  return String(a.map(fingerprint).sort()) === String(b.map(fingerprint).sort());
}

/** Whether two images of one column are the same as stored. Text compares as text. */
export function identical(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b || Array.isArray(a) !== Array.isArray(b)) return false;
  const [left, right] = [a, b] as [Record<string, Json>, Record<string, Json>];
  const names = Object.keys(left);
  return names.length === Object.keys(right).length && names.every((name) => identical(left[name], right[name]));
}
