// Finds the row that a person means by a table and a key, or says why there can be no history of it.
import type { Catalog, Table } from "../capture/catalog.js";
import { inTime } from "../capture/in-time.js";
import { keySpellings } from "../capture/key-spellings.js";
import { withoutSchema } from "../capture/names.js";
import type { Sources } from "../capture/sources.js";
import { rowRef } from "../evidence/changes.js";
import { messageOf } from "../lib/errors.js";
import { canonicalJson, type Row } from "../lib/json.js";
import { didYouMean } from "../lib/yaml.js";
import type { Redactor } from "../redaction/redact.js";
import { knownTables } from "../runs/known-tools.js";
import { writesToRow } from "../runs/sql/reads.js";
import type { Db } from "../store/db.js";

export interface RowSearchParts {
  db: Db;
  sources: Pick<Sources, "databases">;
  redactor: Redactor;
}

export interface NamedRow {
  table: string;
  key: Row;
}

/** With a `problem`, an empty history does not show that no run changed the row. */
type Found = NamedRow & { problem?: string };
type SourceTable = { database: Db; catalog: Catalog; table: Table };

const plain = (name: string): string =>
  name
    .replaceAll('"', "")
    .trim()
    .toLowerCase()
    .replace(/^public\./, "");

/** The names that fit best: as typed, else in any case and quoting, else in any schema. */
function namesLike(typed: string, names: string[]): string[] {
  const ways = [
    (name: string) => name === typed,
    (name: string) => plain(name) === plain(typed),
    (name: string) => withoutSchema(plain(name)) === plain(typed),
  ];
  return ways.map((fits) => names.filter(fits)).find(({ length }) => length > 0) ?? [];
}

async function hasHistory(db: Db, { table, key }: NamedRow): Promise<boolean> {
  return (await writesToRow(db, rowRef(table, key), undefined, 1)).length > 0;
}

export async function findRow(parts: RowSearchParts, typed: NamedRow): Promise<Found> {
  if (await hasHistory(parts.db, typed)) return typed;
  const sources = parts.sources.databases();
  const answers = await Promise.allSettled(
    sources.map(async ({ database, catalog: read }) => {
      const catalog = await inTime(read());
      return [...catalog.tables.values()].map((table): SourceTable => ({ database, catalog, table }));
    }),
  );
  const tables = answers.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
  const unchecked = (error: unknown): Found => ({
    ...typed,
    problem: `No run on record changed a row of just this spelling. A watched database could not be asked for others: ${messageOf(error)}.`,
  });
  const silent = answers.find((answer) => answer.status === "rejected");

  // Posted snapshots and dropped tables are known to the store alone.
  const written = [...(await knownTables(parts.db)).keys()];
  const present = [...new Set(tables.map(({ table }) => table.name))];
  const [name, ...others] =
    [present, written].map((names) => namesLike(typed.table, names)).find(({ length }) => length > 0) ?? [];
  if (name === undefined) {
    if (silent) return unchecked(silent.reason);
    const hint = didYouMean(typed.table, [...present, ...written]);
    return { ...typed, problem: `The table "${typed.table}" is unknown: no watched database has it.${hint}` };
  }
  if (others.length > 0) {
    return {
      ...typed,
      problem: `Several tables have that name. Give one of ${[name, ...others].slice(0, 10).join(", ")}.`,
    };
  }

  const row = { table: name, key: typed.key };
  const homes = tables.filter(({ table }) => table.name === name);
  if (homes.length === 0) {
    if (await hasHistory(parts.db, row)) return row;
    if (silent) return unchecked(silent.reason);
    const problem = `No run on record changed a row with just this key. No watched database has ${name}, so write the key as a run's page does.`;
    return { ...row, problem };
  }
  return inTime(Promise.all(homes.map((home) => findIn(parts, home, typed.key)))).then(
    (found) => found.find(({ changed }) => changed) ?? found.find(({ problem }) => !problem) ?? (found[0] as Found),
    unchecked,
  );
}

async function findIn(
  { db, redactor }: RowSearchParts,
  { database, catalog, table }: SourceTable,
  typed: Row,
): Promise<Found & { changed?: true }> {
  const { name, root } = table;
  const refuse = (problem: string): Found => ({ table: name, key: typed, problem });
  if (!root.key) return refuse(`${name} has no primary key, so its rows have no history.`);
  const key = withColumns(typed, root.key);
  if (!key)
    return refuse(`The key of ${name} is ${root.key.map((column) => `${column}=…`).join(", ")}. Give just that.`);
  // Hashing the value for whoever asks would let them confirm a guess at it.
  if (canonicalJson(redactor.row(name, key)) !== canonicalJson(key)) {
    return refuse(`The key of ${name} is redacted. Follow the row's name on a run's page.`);
  }
  const typing = await keySpellings(database, catalog, table, key);
  if ("column" in typing)
    return refuse(`${name}.${typing.column} is of type ${typing.type}, which cannot hold that value.`);
  for (const spelling of [key, ...typing.spellings]) {
    if (await hasHistory(db, { table: name, key: spelling })) return { table: name, key: spelling, changed: true };
  }
  if (table.fault) return refuse(`${name} is not watched, so runs may have changed this row unseen.`);
  // A viewer may not read watched rows, so nothing that was read from one is given back.
  return { table: name, key: typing.spellings[0] ?? key };
}

/** The key under the table's own column names. A lone `id` stands for any key of one column. */
function withColumns(typed: Row, columns: string[]): Row | undefined {
  const given = Object.keys(typed);
  const names = columns.map((column) => namesLike(column, given)[0] ?? (given.join() === "id" ? "id" : undefined));
  if (given.length !== columns.length || names.includes(undefined)) return undefined;
  return Object.fromEntries(columns.map((column, place) => [column, typed[names[place] as string] ?? null]));
}
