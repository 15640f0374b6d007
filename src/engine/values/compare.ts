// Compares two values, of which at least one has a type. Undefined always means that the answer cannot be told.
import type { Json } from "../../lib/json.js";
import { jsonSpeltBy } from "./containers.js";
import { FAMILIES, type Kind, type Reading } from "./kind.js";
import { bare, castable, type Typed, typedOf } from "./typed.js";

function outranks(a: Kind, b: Kind): boolean {
  return (FAMILIES.indexOf(a.family) - FAMILIES.indexOf(b.family) || (a.precedence ?? 0) - (b.precedence ?? 0)) > 0;
}

/** The kind that reads them all. Undefined where none has one, or where text meets a number, which it may spell. */
export function commonKind(values: Json[]): Kind | undefined {
  let kind: Kind | undefined;
  for (const value of values) {
    const own = typedOf(value)?.kind;
    if (own && (!kind || outranks(own, kind))) kind = own;
  }
  return kind?.family === "text" && values.some((value) => typeof value === "number") ? undefined : kind;
}

export function readAs(kind: Kind, value: Json): Reading<unknown> {
  const typed = typedOf(value);
  if (typed && (typed.kind === kind || typed.kind.name === kind.name)) return typed.reading;
  const cast = castable(value);
  return cast === null ? null : kind.read(cast);
}

function sameReadings(kind: Kind, a: Reading<unknown>, b: Reading<unknown>): boolean | undefined {
  if (a === null || b === null) return false;
  if (a === undefined || b === undefined) return undefined;
  if (kind.key(a) === kind.key(b)) return true;
  return kind.vague?.(a) || kind.vague?.(b) ? undefined : false;
}

/** What else a value may be taken for. */
function alternative(kind: Kind, value: Json): Json | undefined {
  const typed = typedOf(value);
  return typed ? typed.float : kind.family === "json" ? jsonSpeltBy(value) : undefined;
}

export function equalAs(kind: Kind, a: Json, b: Json): boolean | undefined {
  if (bare(a) === bare(b)) return true;
  const same = sameReadings(kind, readAs(kind, a), readAs(kind, b));
  if (same) return true;
  const [left, right] = [alternative(kind, a), alternative(kind, b)];
  if (left === undefined && right === undefined) return same;
  return sameReadings(kind, readAs(kind, left ?? a), readAs(kind, right ?? b)) || same;
}

/** Null where one of them cannot be of the kind. */
export function compareAs(kind: Kind, a: Json, b: Json): number | null | undefined {
  const [left, right] = [readAs(kind, a), readAs(kind, b)];
  if (left === null || right === null) return null;
  if (equalAs(kind, a, b)) return 0;
  if (left === undefined || right === undefined) return undefined;
  const order = kind.compare?.(left, right);
  // Two enums, or two collations, may each have an order of their own.
  const rival = [typedOf(a)?.kind, typedOf(b)?.kind].find((other) => other && other.name !== kind.name);
  if (order === undefined || rival?.family !== kind.family || kind.family === "number" || kind.family === "time")
    return order;
  return Math.sign(compareOwn(rival, a, b) ?? Number.NaN) === Math.sign(order) ? order : undefined;
}

function compareOwn(kind: Kind, a: Json, b: Json): number | undefined {
  const [left, right] = [readAs(kind, a) ?? undefined, readAs(kind, b) ?? undefined];
  return left === undefined || right === undefined ? undefined : kind.compare?.(left, right);
}

function stored(kind: Kind, value: Json): Reading<unknown> {
  const reading = readAs(kind, value);
  return reading === null || reading === undefined || !kind.store ? reading : kind.store(reading);
}

/** Whether a cell is what its column would keep of a value. */
export function isStored(cell: Typed, value: Json): boolean {
  const float = typedOf(value)?.float;
  const written = float === undefined ? [value] : [value, float];
  return written.some((one) => sameReadings(cell.kind, cell.reading, stored(cell.kind, one)));
}

/** The same for all values that a column of this kind would keep as one. */
export function storedKey(kind: Kind, value: Json): string | undefined {
  const typed = typedOf(value);
  if (alternative(kind, value) !== undefined) return undefined;
  if (typed && typed.kind.family !== kind.family && outranks(typed.kind, kind)) return undefined;
  const reading = stored(kind, value);
  if (reading === null) return "invalid";
  return reading === undefined || kind.vague?.(reading) ? undefined : kind.key(reading);
}
