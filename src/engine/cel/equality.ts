// When two values are the same. A column's type decides where there is one. Otherwise text is read as what it spells,
// since a database sends numbers and times as text.
import { Decimal } from "decimal.js";
import { groupBy } from "../../lib/group.js";
import { isRow, type Json, type Row } from "../../lib/json.js";
import type { ColumnType } from "../../model/column-type.js";
import { REDACTED_PREFIX } from "../../model/protocol.js";
import { commonKind, equalAs, isStored, readAs, storedKey } from "../values/compare.js";
import type { Kind } from "../values/kind.js";
import { kindsOf } from "../values/kinds.js";
import { bare, castable, Typed, typedOf } from "../values/typed.js";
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
  if (value instanceof Typed) return false;
  return typeof value === "object" && value !== null ? Object.values(value).some(holdsRedacted) : isRedacted(value);
}

/** `verb` is what cannot be done, such as "ranked". */
export function cannotBe(verb: string, kind: Kind, values: Json[]): NotKnown {
  const shown = values.map((value) => JSON.stringify(value).slice(0, 60));
  return new NotKnown(`${shown.join(" and ")} cannot be ${verb} as Postgres would for the type ${kind.name}`);
}

/** Values that are equal by their looks have equal fingerprints. For values with types, see `equalityKeys`. */
export function fingerprint(value: Json): string {
  if (value instanceof Typed) return fingerprint(value.cast);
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

/** Throws NotKnown where a redacted value meets one that is not, or where their type leaves it open. */
export function equal(a: Json, b: Json): boolean {
  if (a === b) return true;
  if (isRedacted(a) !== isRedacted(b)) throw REDACTED;
  if (a === null || b === null) return false;
  if (typeof a !== "object" && typeof b !== "object") return mayBeSpelt(a) && fingerprint(a) === fingerprint(b);
  const kind = commonKind([a, b]);
  const byItems = kind?.family !== "json" && Array.isArray(a) && Array.isArray(b);
  if (kind && !byItems && !holdsRedacted(a) && !holdsRedacted(b)) {
    const same = equalAs(kind, a, b);
    if (same === undefined) throw cannotBe("compared", kind, [a, b]);
    return same;
  }
  if (a instanceof Typed || b instanceof Typed) return equal(castable(a), castable(b));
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

/** Whether a cell is what writing a value leaves: the value, or what the column's length or scale keeps of it. */
export function holds(cell: Json, wanted: Json): boolean {
  const typed = typedOf(cell);
  if (!typed || wanted === null) return equal(cell, wanted);
  if (typed.json === wanted || isStored(typed, wanted) || equal(cell, wanted)) return true;
  if (losesOffset(typed.kind, wanted) && equal(typed.json, wanted))
    throw new NotKnown("Postgres drops an offset for a timestamp without a time zone, and the write took it to UTC");
  return false;
}

function losesOffset(kind: Kind, value: Json): boolean {
  return kind.name === "timestamp" && typeof value === "string" && /:\d[\d.]*[+-]\d\d(:?\d\d)?$/.test(value);
}

/** A cell and the values that it `holds` have one key, and so may others. With none, only `holds` can tell. */
export function columnKey(type: ColumnType | undefined, value: Json): string | undefined {
  if (holdsRedacted(value)) return undefined;
  if (!type || value === null) return holdsTyped(value) ? undefined : fingerprint(value);
  const { kind } = kindsOf(type);
  if (losesOffset(kind, value)) return undefined;
  if (kind.family !== "text") return storedKey(kind, value);
  const text = typeof value === "number" ? value : storedKey(kind, value);
  return text === undefined ? undefined : fingerprint(text);
}

function holdsTyped(value: Json): boolean {
  return typeof value === "object" && value !== null && (!!typedOf(value) || Object.values(value).some(holdsTyped));
}

/** A text for each item, which is the same exactly for those that are equal. */
export function equalityKeys(items: Json[]): string[] {
  if (!items.some(holdsTyped)) return items.map(fingerprint);
  const whole = commonKind(items)?.family === "json";
  const shapeOf = (item: Json): string =>
    whole ? "" : Array.isArray(item) ? `[${item.length}` : isRow(item) ? JSON.stringify(Object.keys(item).sort()) : "";
  const keys: string[] = [];
  for (const [shape, places] of groupBy(items.keys(), (place) => shapeOf(items[place] as Json))) {
    const alike = places.map((place) => items[place] as Json);
    const parts = shape
      ? Object.keys(alike[0] as Row).map((name) => equalityKeys(alike.map((item) => (item as Row)[name] as Json)))
      : [scalarKeys(alike)];
    for (const [at, place] of places.entries()) keys[place] = JSON.stringify([shape, ...parts.map((part) => part[at])]);
  }
  return keys;
}

function scalarKeys(items: Json[]): string[] {
  const kind = commonKind(items);
  if (!kind) return items.map(fingerprint);
  let vague: Json | undefined;
  const keys = items.map((item) => {
    const reading = isRedacted(item) ? null : readAs(kind, item);
    if (reading === undefined || (reading !== null && kind.vague?.(reading))) vague = item;
    return reading === null || reading === undefined ? `?${JSON.stringify(bare(item))}` : `=${kind.key(reading)}`;
  });
  if (vague !== undefined && new Set(keys.filter((key) => key !== "?null")).size > 1)
    throw cannotBe("told from other values", kind, [vague]);
  return keys;
}

/** As `equal`, with the order of a list left aside. */
export function sameItems(a: Json, b: Json): boolean {
  if (!Array.isArray(a) || !Array.isArray(b)) return equal(a, b);
  if (holdsRedacted(a) !== holdsRedacted(b)) throw REDACTED;
  if (a.length !== b.length) return false;
  if (identical(castable(a), castable(b))) return true;
  const keys = equalityKeys([...a, ...b]);
  return String(keys.slice(0, a.length).sort()) === String(keys.slice(a.length).sort());
}

/** Whether two images of one column are the same as stored. Text compares as text. */
export function identical(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b || Array.isArray(a) !== Array.isArray(b)) return false;
  const [left, right] = [a, b] as [Record<string, Json>, Record<string, Json>];
  const names = Object.keys(left);
  return names.length === Object.keys(right).length && names.every((name) => identical(left[name], right[name]));
}
