// Values inside JSON columns.
import { isRow, type Json } from "../../lib/json.js";
import { asList, fieldOf } from "../cel/operands.js";
import type { World } from "../cel/scope.js";
import { type Place, spellPlace } from "../rules/column-path.js";
import { cell } from "./net-changes.js";

export interface Difference extends Place {
  /** Absent is null. */
  from: Json;
  to: Json;
}

export function valueAt(world: World, row: Json, { column, steps }: Place): Json {
  return steps.reduce<Json>(
    (value, step) => (typeof step === "number" ? (asList(value)[step] ?? null) : fieldOf(world, value, step)),
    fieldOf(world, row, column),
  );
}

/** The innermost places at which two values differ. Lists of two lengths differ as wholes. */
export function differences(place: Place, from: Json, to: Json, same: (a: Json, b: Json) => boolean): Difference[] {
  const inside = (step: string | number, a: Json = null, b: Json = null): Difference[] =>
    differences({ column: place.column, steps: [...place.steps, step] }, a, b, same);
  if (Array.isArray(from) && Array.isArray(to) && from.length === to.length)
    return from.flatMap((item, at) => inside(at, item, to[at]));
  const [old, next] = [from ?? {}, to ?? {}];
  const keys = isRow(old) && isRow(next) ? [...new Set([...Object.keys(old), ...Object.keys(next)])] : [];
  if (isRow(old) && isRow(next) && keys.length > 0)
    return keys.flatMap((key) => inside(key, cell(old, key), cell(next, key)));
  return same(from, to) ? [] : [{ ...place, from, to }];
}

/** What a finding says of a place. */
export function fieldsOf(place: Place): { column: string; path?: string } {
  return place.steps.length > 0 ? { column: place.column, path: spellPlace(place) } : { column: place.column };
}
