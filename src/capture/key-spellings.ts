// The ways in which changes may spell a key that a person has typed, such as a UUID in capitals or 7.5 for 7.50.
import { Decimal } from "decimal.js";
import type { ValueType } from "../engine/postgres/values.js";
import { canonicalJson, type Json, type Row } from "../lib/json.js";
import type { ColumnType } from "../model/column-type.js";
import type { Db } from "../store/db.js";
import type { Catalog, Table } from "./catalog.js";
import { readColumnTypes } from "./column-types.js";
import { asType } from "./lookup-match.js";
import { readRows } from "./lookup-read.js";

const MAX_ROW_BYTES = 64 * 1024;

/** `key` has the table's key columns. The first spelling follows from it alone, and the rest may be the row's own. */
export async function keySpellings(
  database: Db,
  catalog: Catalog,
  table: Table,
  key: Row,
): Promise<{ spellings: Row[] } | { column: string; type: string }> {
  const declared = (await readColumnTypes(database, [table.root.oid])).get(table.root.oid) ?? {};
  const cells: [string, Json][] = [];
  for (const { name, typeOid } of table.root.columns.filter(({ name }) => Object.hasOwn(key, name))) {
    const [type, given] = [catalog.types.get(typeOid) as ValueType, key[name] ?? null];
    const typed = (await asType(database, type, [given])).get(canonicalJson(given));
    if (!typed) return { column: name, type: type.sql };
    cells.push([name, asStored(typed.value, declared[name])]);
  }
  const where = Object.fromEntries(cells.map(([name, value]) => [name, [value]]));
  const [reading] = await readRows(database, catalog, table, [{ table: table.name, where, at: "end" }], MAX_ROW_BYTES);
  const present = reading && "rows" in reading ? reading.rows : [];
  const keyOf = (row: Row): Row => Object.fromEntries(cells.map(([name]) => [name, row[name] ?? null]));
  return { spellings: [Object.fromEntries(cells), ...present.map(keyOf)] };
}

/** A cast leaves out what the column's own length or scale adds. */
function asStored(value: Json, type: ColumnType | undefined): Json {
  if (typeof value !== "string" || !type) return value;
  if (type.name === "bpchar") return value.trimEnd().padEnd(type.length ?? 0);
  if (type.name !== "numeric" || type.scale === undefined) return value;
  const number = new Decimal(value);
  return number.decimalPlaces() <= type.scale ? number.toFixed(type.scale) : value;
}
