// Other people's writes to the tables that rules look up. They go to rows that no lookup matches, so verdicts stay.
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { groupBy } from "../../dist/lib/group.js";
import type { Row } from "../../dist/lib/json.js";
import type { LookupRequest } from "../../dist/model/evidence.js";
import type { Db } from "../../dist/store/db.js";

export const ROWS_PER_SECOND = 1000;
const ROWS_PER_COMMIT = 10;
const ROWS_PER_TABLE = 500;
const quote = pg.escapeIdentifier;

/** Writes for as long as some work lasts, and gives its result and the rows written. */
export type Traffic = <T>(work: () => Promise<T>) => Promise<{ result: T; rows: number }>;

export interface LookedUp {
  schema: string;
  lookups: LookupRequest[];
  /** A table's key, and a row to copy. */
  describe(table: string): { key: string[]; row?: Row };
}

/** Indexes what is looked up, adds other people's rows, and gives each table's statements that update some of them. */
async function prepareTable(db: Db, from: LookedUp, table: string, lookups: LookupRequest[]): Promise<string[]> {
  const name = `${quote(from.schema)}.${quote(table)}`;
  const { key, row = {} } = from.describe(table);
  const wheres = lookups.map(({ where }) => Object.keys(where));
  for (const columns of new Set(wheres.map((columns) => columns.map(quote).join()))) {
    if (columns && columns !== key.map(quote).join()) await db.script(`CREATE INDEX ON ${name} (${columns})`);
  }
  const texts = await db.query<{ column: string }>(
    "SELECT attname AS column FROM pg_attribute WHERE attrelid = $1::regclass AND atttypid = 'text'::regtype",
    [name],
  );
  const [id] = texts.filter(({ column }) => key.includes(column)).map(({ column }) => column);
  const changing = texts.find(({ column }) => ![...key, ...wheres.flat()].includes(column))?.column;
  // A lookup of a whole table would match any row.
  if (!id || !changing || key.length > 1 || wheres.some((columns) => columns.length === 0)) return [];

  const ids = Array.from({ length: ROWS_PER_TABLE }, (_, index) => `other-${index}`);
  const unmatched = { ...row, ...Object.fromEntries(wheres.flat().map((column) => [column, null])) };
  await db.query(`INSERT INTO ${name} SELECT * FROM json_populate_recordset(NULL::${name}, $1)`, [
    JSON.stringify(ids.map((own) => ({ ...unmatched, [id]: own }))),
  ]);
  return Array.from({ length: ROWS_PER_TABLE / ROWS_PER_COMMIT }, () => {
    const some = ids.splice(0, ROWS_PER_COMMIT).map(pg.escapeLiteral);
    return `UPDATE ${name} SET ${quote(changing)} = clock_timestamp()::text WHERE ${quote(id)} IN (${some})`;
  });
}

export async function prepareOtherTraffic(db: Db, from: LookedUp): Promise<Traffic> {
  const tables: string[][] = [];
  for (const [table, lookups] of groupBy(from.lookups, ({ table }) => table)) {
    const updates = await prepareTable(db, from, table, lookups);
    if (updates.length > 0) tables.push(updates);
  }
  const updates = (tables[0] ?? []).flatMap((_, place) => tables.map((own) => own[place] as string));

  return async (work) => {
    const startMs = performance.now();
    let [rows, working] = [0, true];
    async function write(): Promise<void> {
      for (let commits = 0; working; commits++) {
        await db.script(updates[commits % updates.length] as string);
        rows += ROWS_PER_COMMIT;
        const earlyMs = startMs + (1000 * rows) / ROWS_PER_SECOND - performance.now();
        if (earlyMs > 0) await sleep(earlyMs);
      }
    }
    const [result] = await Promise.all([work().finally(() => (working = false)), write()]);
    return { result, rows };
  };
}
