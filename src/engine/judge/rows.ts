// Lookups over rows held in memory.

import type { Row } from "../../lib/json.js";
import type { RowChange } from "../../model/change.js";
import type { LookupRequest } from "../../model/evidence.js";
import { fingerprint, identical } from "../cel/equality.js";
import { cell, splitKeyChange } from "./net-changes.js";

export function selectRows(rows: readonly Row[], where: LookupRequest["where"]): Row[] {
  const wanted = Object.entries(where).map(([column, values]) => [column, new Set(values.map(fingerprint))] as const);
  return rows.filter((row) => wanted.every(([column, values]) => values.has(fingerprint(cell(row, column) ?? null))));
}

/** A table's rows once the changes to it are made. New rows come last. */
export function applyChanges(rows: readonly Row[], table: string, changes: readonly RowChange[]): readonly Row[] {
  let result = rows;
  for (const { op, key, before, after } of changes.filter((change) => change.table === table).flatMap(splitKeyChange)) {
    const columns = Object.keys(key);
    // With no key, a row is known only by all of its values.
    const isIt = (row: Row) =>
      columns.length > 0 ? columns.every((name) => identical(row[name], key[name])) : identical(row, before);
    const place = result.findIndex(isIt);
    if (op === "truncate") result = [];
    else if (place >= 0)
      result = after ? result.with(place, { ...result[place], ...after }) : result.toSpliced(place, 1);
    else if (after) result = [...result, after];
  }
  return result;
}
