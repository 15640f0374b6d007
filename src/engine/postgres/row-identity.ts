// Which row an image is of.
import { canonicalJson, type Row } from "../../lib/json.js";
import { setColumn } from "./values.js";

export function keyOf(columns: string[] | null, row: Row): Row {
  const key: Row = {};
  for (const column of columns ?? []) {
    const value = row[column];
    if (value !== undefined) setColumn(key, column, value);
  }
  return key;
}

/**
 * Whether a delete from one partition and an insert into another are one row on the move. It is the same one if the
 * rest of its key is, or, where there is no rest, all its other columns.
 */
export function isMove(
  { key, partitionColumns }: { key: string[] | null; partitionColumns: string[] },
  before: Row | null,
  after: Row,
): boolean {
  const others = (columns: string[]): string[] => columns.filter((column) => !partitionColumns.includes(column));
  const restOfKey = others(key ?? []);
  const columns = restOfKey.length > 0 ? restOfKey : others(Object.keys(after));
  return columns.every((column) => canonicalJson(before?.[column]) === canonicalJson(after[column]));
}
