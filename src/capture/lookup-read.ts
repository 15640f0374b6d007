// Reads the present rows for many lookups on one table and the same columns.

import { messageOf } from "../lib/errors.js";
import { groupBy } from "../lib/group.js";
import { canonicalJson, type Json, type Row } from "../lib/json.js";
import type { LookupRequest } from "../model/evidence.js";
import type { Db } from "../store/db.js";
import { type Catalog, fieldsOf, sqlName, type Table } from "./catalog.js";
import { asType, comparable, isJsonType, readOnly, type Typed } from "./lookup-match.js";
import { quoteName } from "./names.js";
import { decodeRecord, type ValueType } from "./values.js";

export const MAX_ROWS = 1000;
const MAX_ROWS_AT_ONCE = 20_000;
export const TOO_MANY_ROWS = `it matches more than ${MAX_ROWS} rows`;

/** One column of a `where`. */
export interface Condition {
  column: string;
  type: ValueType;
  values: Json[];
}

export type Reading = { conditions: Condition[]; rows: Row[] } | { error: string };

/** Finds the items whose rows meet conditions. All calls must name the same columns. */
export function matcher<T>(items: T[], rowOf: (item: T) => Row): (conditions: Condition[]) => T[] {
  let index: Map<string, T[]> | undefined;
  return ([first, ...rest]) => {
    if (!first) return items;
    const valueIn = (item: T, { column, type }: Condition): string => {
      const value = rowOf(item)[column];
      return value === undefined ? "" : comparable(type, value);
    };
    const wanted = ({ type, values }: Condition): Set<string> =>
      new Set(values.map((value) => comparable(type, value)));
    index ??= groupBy(items, (item) => valueIn(item, first));
    let found = [...wanted(first)].flatMap((value) => index?.get(value) ?? []);
    for (const condition of rest) {
      const values = wanted(condition);
      found = found.filter((item) => values.has(valueIn(item, condition)));
    }
    return found;
  };
}

/** Gives a reading for each request, in order. It throws when a later try may do better. */
export async function readRows(
  database: Db,
  catalog: Catalog,
  table: Table,
  requests: LookupRequest[],
): Promise<Reading[]> {
  const refuse = (error: string): Reading[] => requests.map(() => ({ error }));
  const columns: { name: string; type: ValueType; typed: Map<string, Typed> }[] = [];
  try {
    for (const name of Object.keys(requests[0]?.where ?? {}).sort()) {
      const column = table.root.columns.find((each) => each.name === name);
      if (!column) return refuse(`${table.name} has no column ${name}`);
      if (column.generated) return refuse(`${table.name}.${name} is generated, so its past values are not known`);
      const type = catalog.types.get(column.typeOid) as ValueType;
      const values = requests.flatMap(({ where }) => where[name] ?? []);
      columns.push({ name, type, typed: await asType(database, type, values) });
    }

    const parameters: string[][] = [];
    const tests = columns.map(({ name, type, typed }) => {
      const column = `t.${quoteName(name)}`;
      const place = parameters.push([...typed.values()].map(({ text }) => text));
      const json = type.array ? "::jsonb[]" : "::jsonb";
      const [left, cast] = isJsonType(type) ? [column + json, json] : [column, `::${type.sql}`];
      const test = type.array
        ? `${left} IN (SELECT v${cast} FROM unnest($${place}::text[]) v)`
        : `${left} = ANY ($${place}::text[]${cast}[])`;
      return requests.some(({ where }) => where[name]?.includes(null)) ? `(${test} OR ${column} IS NULL)` : test;
    });
    const limit = requests.length === 1 ? MAX_ROWS : MAX_ROWS_AT_ONCE;
    const found = await readOnly(database, (tx) =>
      tx.query<{ text: string }>(
        `SELECT ROW(t.*)::text AS text FROM ${table.root.kind === "r" ? "ONLY " : ""}${sqlName(table.root)} t
         WHERE ${tests.join(" AND ") || "true"} LIMIT ${limit + 1}`,
        parameters,
      ),
    );
    if (found.length > limit) {
      if (requests.length === 1) return refuse(TOO_MANY_ROWS);
      const half = requests.length >> 1;
      const first = await readRows(database, catalog, table, requests.slice(0, half));
      return [...first, ...(await readRows(database, catalog, table, requests.slice(half)))];
    }

    const fields = fieldsOf(catalog, table.root.columns);
    const match = matcher(
      found.map(({ text }) => decodeRecord(text, fields)),
      (row) => row,
    );
    return requests.map(({ where }) => {
      const conditions = columns.map(({ name, type, typed }) => ({
        column: name,
        type,
        values: (where[name] ?? []).flatMap((value): Json[] => {
          const known = value === null ? { value } : typed.get(canonicalJson(value));
          return known ? [known.value] : [];
        }),
      }));
      return { conditions, rows: match(conditions) };
    });
  } catch (error) {
    // A timeout, or a refusal such as a missing grant, would only come again.
    if (!/^(42|57014)/.test((error as { code?: string }).code ?? "")) throw error;
    return refuse(`${table.name} could not be read: ${messageOf(error)}`);
  }
}
