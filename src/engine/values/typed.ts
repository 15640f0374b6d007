// A value together with its column's type, so that the type goes wherever an expression takes the value.
import { isRow, type Json, type Row } from "../../lib/json.js";
import type { ColumnType } from "../../model/column-type.js";
import { REDACTED_PREFIX } from "../../model/protocol.js";
import type { Kind, Reading } from "./kind.js";
import { kindsOf } from "./kinds.js";

export type TableTypes = Record<string, ColumnType>;

/** It stands in for a scalar among JSON values, and is written out as that scalar. */
export class Typed {
  #reading: [Reading<unknown>] | undefined;

  constructor(
    readonly kind: Kind,
    readonly json: NonNullable<Json>,
    /** Postgres wrote it. Otherwise it is read as a parameter is. */
    readonly isCell = false,
    /** For the exact result of arithmetic on floats, what the same arithmetic gives in floating point. */
    readonly float?: number,
  ) {}

  get reading(): Reading<unknown> {
    const { kind, json, isCell } = this;
    this.#reading ??= [isCell && kind.readCell ? kind.readCell(json) : kind.read(json)];
    return this.#reading[0];
  }

  /** The value for another type to read: money as a number, `char(n)` without its padding. */
  get cast(): NonNullable<Json> {
    const { kind, json } = this;
    return (kind.cast && this.reading !== null && this.reading !== undefined ? kind.cast(this.reading) : json) ?? json;
  }

  toJSON(): Json {
    return this.json;
  }

  toString(): string {
    return String(this.json);
  }
}

/** Lists and maps stay what they are, so their types are kept beside them. */
const containers = new WeakMap<object, Typed>();

export function typedOf(value: Json | undefined): Typed | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  return value instanceof Typed ? value : containers.get(value);
}

export function withKind(kind: Kind, value: Json, isCell = false, float?: number): Json {
  if (value === null || (typeof value === "string" && value.startsWith(REDACTED_PREFIX))) return value;
  const typed = new Typed(kind, value, isCell, float);
  if (typeof value !== "object") return typed as unknown as Json;
  const copy = Array.isArray(value) ? [...value] : { ...value };
  containers.set(copy, typed);
  return copy;
}

export function withType(type: ColumnType | undefined, value: Json, isCell = true): Json {
  if (!type) return value;
  const { kind, element } = kindsOf(type);
  if (kind === element || !Array.isArray(value)) return withKind(kind, value, isCell);
  const list = value.map((item) =>
    Array.isArray(item) && element.family !== "json" ? withType(type, item, isCell) : withKind(element, item, isCell),
  );
  containers.set(list, new Typed(kind, value, isCell));
  return list;
}

export function typeIn(types: TableTypes | undefined, column: string): ColumnType | undefined {
  return types && Object.hasOwn(types, column) ? types[column] : undefined;
}

/** A copy of a row, whose cells have their types. */
export function typedRow(types: TableTypes | undefined, row: Row): Row {
  const copy = { ...row };
  if (types) for (const name in copy) copy[name] = withType(typeIn(types, name), copy[name] as Json);
  return copy;
}

/** A scalar without its type. */
export function bare(value: Json): Json {
  return value instanceof Typed ? value.json : value;
}

function strip(value: Json, unwrap: (typed: Typed) => Json): Json {
  if (value instanceof Typed) return unwrap(value);
  if (Array.isArray(value)) return value.map((item) => strip(item, unwrap));
  if (!isRow(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, strip(item, unwrap)]));
}

/** A value with no type left in it, as the evidence has it. All that leaves the judge goes through this. */
export function plain<T extends Json | undefined>(value: T): T {
  return (value === undefined ? value : strip(value, ({ json }) => json)) as T;
}

/** As `plain`, for a value that a column of another type is to read. */
export function castable(value: Json): Json {
  return strip(value, ({ cast }) => cast);
}
