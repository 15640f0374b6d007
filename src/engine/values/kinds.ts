import type { ColumnType } from "../../model/column-type.js";
import { CODE_KINDS } from "./codes.js";
import { arrayKind, JSON_KIND } from "./containers.js";
import { intervalKind } from "./intervals.js";
import type { Kind } from "./kind.js";
import { exactKind, floatKind, moneyKind } from "./numbers.js";
import { rangeKind } from "./ranges.js";
import { enumKind, isTextType, opaqueKind, textKind } from "./texts.js";
import { clockKind, instantKind } from "./times.js";

const BUILT_IN = new Map<string, (type: ColumnType) => Kind>([
  ...["int2", "int4", "int8", "numeric", "oid", "xid8"].map((name) => [name, exactKind] as const),
  ...["float4", "float8"].map((name) => [name, floatKind] as const),
  ...["date", "timestamp", "timestamptz"].map((name) => [name, instantKind] as const),
  ...["time", "timetz"].map((name) => [name, clockKind] as const),
  ...["json", "jsonb"].map((name) => [name, () => JSON_KIND] as const),
  ...CODE_KINDS.map((kind) => [kind.name, () => kind] as const),
  ["money", moneyKind],
  ["interval", intervalKind],
]);

const kinds = new WeakMap<ColumnType, { kind: Kind; element: Kind }>();

function scalarKind(type: ColumnType): Kind {
  const { name, labels, bounds, multirange = false } = type;
  if (labels) return enumKind(name, labels);
  if (bounds) return rangeKind(name, scalarKind(bounds), multirange);
  return (BUILT_IN.get(name) ?? (isTextType(name) ? textKind : opaqueKind))(type);
}

/** The kind of a column, and that of its items. They are the same unless it is an array. */
export function kindsOf(type: ColumnType): { kind: Kind; element: Kind } {
  let known = kinds.get(type);
  if (!known) {
    const element = scalarKind(type);
    known = { kind: type.array ? arrayKind(element) : element, element };
    kinds.set(type, known);
  }
  return known;
}

/** The kinds of what expressions work out. */
export const INSTANT = scalarKind({ name: "timestamptz" });
export const INTERVAL = scalarKind({ name: "interval" });
export const NUMERIC = scalarKind({ name: "numeric" });
export const DOUBLE = scalarKind({ name: "float8" });
