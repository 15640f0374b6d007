// Reads the present rows for many lookups on one table and the same columns.

import { bytesSql, readRecord } from "../engine/postgres/row-images.js";
import type { ValueType } from "../engine/postgres/values.js";
import { messageOf } from "../lib/errors.js";
import { groupBy } from "../lib/group.js";
import { canonicalJson, type Json, type Row } from "../lib/json.js";
import type { LookupRequest } from "../model/evidence.js";
import type { Db, Sql } from "../store/db.js";
import type { Column } from "./catalog.js";
import { type Catalog, fieldsOf, sqlName, type Table } from "./catalog.js";
import { asType, comparable, isJsonType, readOnly, type Typed } from "./lookup-match.js";
import { quoteName } from "./names.js";

export const MAX_ROWS = 1000;
const MAX_ROWS_AT_ONCE = 20_000;
export const TOO_MANY_ROWS = `it matches more than ${MAX_ROWS} rows`;

/** One column of a `where`. */
export interface Condition {
  column: string;
  type: ValueType;
  values: Json[];
}

/** `trimmed` rows lack their heaviest columns, which are then not known. */
export type Reading = { conditions: Condition[]; rows: Row[]; trimmed: boolean } | { error: string };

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
  maxBytes: number,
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
    const matching = `SELECT * FROM ${table.root.kind === "r" ? "ONLY " : ""}${sqlName(table.root)} t
      WHERE ${tests.join(" AND ") || "true"} LIMIT ${limit + 1}`;
    const needed = [...(table.root.key ?? []), ...columns.map(({ name }) => name)];
    const found = await readOnly(database, (tx) =>
      readWithin(tx, catalog, table, { matching, parameters, limit, needed, maxBytes }),
    );
    if (!found) {
      if (requests.length === 1) return refuse(TOO_MANY_ROWS);
      const half = requests.length >> 1;
      const first = await readRows(database, catalog, table, requests.slice(0, half), maxBytes / 2);
      return [...first, ...(await readRows(database, catalog, table, requests.slice(half), maxBytes / 2))];
    }

    const match = matcher(found.rows, (row) => row);
    return requests.map(({ where }) => {
      const conditions = columns.map(({ name, type, typed }) => ({
        column: name,
        type,
        values: (where[name] ?? []).flatMap((value): Json[] => {
          const known = value === null ? { value } : typed.get(canonicalJson(value));
          return known ? [known.value] : [];
        }),
      }));
      return { conditions, rows: match(conditions), trimmed: found.trimmed };
    });
  } catch (error) {
    // A timeout, a value that Postgres cannot take or give, or a refusal such as a missing grant, would only come again.
    if (!/^(22|42|54|57014)/.test((error as { code?: string }).code ?? "")) throw error;
    return refuse(`${table.name} could not be read: ${messageOf(error)}`);
  }
}

interface RowQuery {
  /** SQL for the rows. */
  matching: string;
  parameters: string[][];
  limit: number;
  /** Columns that are read whatever they weigh. */
  needed: string[];
  maxBytes: number;
}

/** Weighs rows in the database, and leaves their heaviest columns there if they are over the budget. None past the limit. */
async function readWithin(
  tx: Sql,
  catalog: Catalog,
  table: Table,
  query: RowQuery,
): Promise<{ rows: Row[]; trimmed: boolean } | undefined> {
  const { matching, parameters, limit, needed, maxBytes } = query;
  const bytesOf = ({ name }: Column): string => `coalesce(octet_length(t.${quoteName(name)}::text), 0)::int8`;
  const recordOf = (columns: Column[]): string => `ROW(${columns.map(({ name }) => `t.${quoteName(name)}`)})::text`;
  const read = (columns: Column[], guard: string): Promise<{ text: Uint8Array | null }[]> =>
    tx.query(
      `SELECT CASE WHEN ${guard} THEN ${bytesSql(catalog, recordOf(columns))} END AS text
       FROM (${matching}) t`,
      parameters,
    );
  let { columns } = table.root;
  let found = await read(columns, `sum(${columns.map(bytesOf).join(" + ")}) OVER () <= ${Math.floor(maxBytes)}`);
  if (found.length > limit) return undefined;

  if (found[0]?.text === null) {
    const [sums] = await tx.query<{ bytes: (number | null)[] }>(
      `SELECT to_json(ARRAY[${columns.map((column) => `sum(${bytesOf(column)})`).join(", ")}]) AS bytes FROM (${matching}) t`,
      parameters,
    );
    const weights = new Map(columns.map((column, index) => [column, sums?.bytes[index] ?? 0]));
    const weightOf = (column: Column): number => weights.get(column) as number;
    let total = 0;
    columns = columns
      .toSorted((a, b) => weightOf(a) - weightOf(b))
      .filter((column) => {
        total += weightOf(column);
        return total <= maxBytes || needed.includes(column.name);
      });
    found = await read(columns, "true");
    if (found.length > limit) return undefined;
  }
  const fields = fieldsOf(catalog, columns);
  return {
    rows: found.map(({ text }) => readRecord(catalog, fields, text as Uint8Array)),
    trimmed: columns.length < table.root.columns.length,
  };
}
