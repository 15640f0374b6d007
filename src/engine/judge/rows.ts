// Lookups over rows held in memory.

import { groupBy } from "../../lib/group.js";
import { canonicalJson, type Json, type Row } from "../../lib/json.js";
import type { RowChange } from "../../model/change.js";
import type { LookupRequest } from "../../model/evidence.js";
import { columnKey, equal, fingerprint } from "../cel/equality.js";
import { anyOf } from "../cel/halt.js";
import { type TableTypes, typeIn, withType } from "../values/typed.js";
import { cell } from "./net-changes.js";
import { rowId, splitKeyChanges } from "./row-history.js";

type Where = LookupRequest["where"];

/** With types, it throws NotKnown where Postgres's answer cannot be told. */
export function selectRows(rows: readonly Row[], where: Where, types?: TableTypes): Row[] {
  const tests = Object.entries(where).map(([column, values]): ((row: Row) => boolean) => {
    const type = typeIn(types, column);
    const byKey = groupBy(values, (value) => keyIn(types, column, value));
    if (!type) return (row) => byKey.has(fingerprint(cell(row, column) ?? null));
    return (row) => {
      const found = withType(type, cell(row, column) ?? null);
      const key = columnKey(type, found);
      const likely = key === undefined ? values : [...(byKey.get(key) ?? []), ...(byKey.get(undefined) ?? [])];
      return anyOf(likely, (value) => equal(found, value));
    };
  });
  return rows.filter((row) => !anyOf(tests, (test) => !test(row)));
}

function keyIn(types: TableTypes | undefined, column: string, value: Json): string | undefined {
  const type = typeIn(types, column);
  return type ? columnKey(type, value) : fingerprint(value);
}

/** For many lookups in the same items: gives the places, in order, of those whose row may be selected. */
export function rowFinder<T>(
  items: readonly T[],
  rowOf: (item: T) => Row | null,
  types?: TableTypes,
): (where: Where) => number[] {
  const indexes = new Map<string, Map<string | undefined, number[]>>();
  const bucketsOf = (column: string, values: Json[]): number[][] | undefined => {
    const keyAt = (place: number) => keyIn(types, column, cell(rowOf(items[place] as T), column) ?? null);
    const index = indexes.get(column) ?? groupBy(items.keys(), keyAt);
    indexes.set(column, index);
    const keys = new Set(values.map((value) => keyIn(types, column, value)));
    return keys.has(undefined) ? undefined : [...keys, undefined].map((key) => index.get(key) ?? []);
  };
  const size = (buckets: number[][]): number => buckets.reduce((sum, bucket) => sum + bucket.length, 0);
  return (where) => {
    const choices = Object.entries(where).map(([column, values]) => bucketsOf(column, values));
    const [fewest] = choices.filter((buckets) => buckets !== undefined).sort((a, b) => size(a) - size(b));
    return fewest ? fewest.flat().sort((a, b) => a - b) : [...items.keys()];
  };
}

/** As `selectRows`, for many lookups in the same rows. */
export function rowSelector(rows: readonly Row[], types?: TableTypes): (where: Where) => Row[] {
  const find = rowFinder(rows, (row) => row, types);
  return (where) =>
    selectRows(
      find(where).map((place) => rows[place] as Row),
      where,
      types,
    );
}

/** A table's rows once the changes to it are made. New rows come last. */
export function applyChanges(rows: readonly Row[], table: string, changes: readonly RowChange[]): readonly Row[] {
  const own = changes.filter((change) => change.table === table);
  if (own.length === 0) return rows;
  const truncated = own.findLastIndex(({ op }) => op === "truncate");
  const steps = splitKeyChanges(own.slice(truncated + 1));
  const result: (Row | null)[] = truncated === -1 ? [...rows] : [];
  const columns = Object.keys(steps[0]?.key ?? {});
  // With no key, a row is known only by all of its values.
  const idOf = (row: Row): string =>
    columns.length > 0
      ? rowId("", Object.fromEntries(columns.map((name) => [name, row[name] as Json])))
      : canonicalJson(row);
  const places = groupBy(result.keys(), (place) => idOf(result[place] as Row));
  for (const { key, before, after } of steps) {
    const wanted = columns.length > 0 ? key : before;
    const place = (wanted && places.get(idOf(wanted))?.shift()) ?? result.length;
    const row = after && { ...result[place], ...after };
    result[place] = row;
    if (!row) continue;
    const id = idOf(columns.length > 0 ? key : row);
    places.get(id)?.push(place) ?? places.set(id, [place]);
  }
  return result.filter((row) => row !== null);
}
