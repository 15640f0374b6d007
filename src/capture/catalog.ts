// What a watched database's catalog says of its tables, and of how far they are set up.

import { decoderOf, type Field, isStructured, textLossOf, type ValueType } from "../engine/postgres/values.js";
import { coalesce } from "../lib/concurrency.js";
import type { Db, Sql } from "../store/db.js";
import { digestSql, notesSql, overviewSql, relationsSql, TYPES } from "./catalog-sql.js";
import { NOW_MS } from "./feed.js";
import { ownName, quoteName, tableName, triggerNames } from "./names.js";
import type { Watch } from "./settings.js";

export interface Column {
  name: string;
  typeOid: number;
  generated: "" | "s" | "v";
}

/** What set-up noted of a relation. The first release noted no name and no seal. */
interface Note {
  sinceMs: number;
  /** The replica identity to put back. FULL where there is none. */
  identity: string;
  /** Of its table, as changes name it. */
  name: string | null;
  seal: string | null;
}

/** A table or a partition. */
export interface Relation {
  oid: number;
  rootOid: number;
  schema: string;
  name: string;
  /** `r` holds rows, `p` holds partitions, `f` is foreign. */
  kind: "r" | "p" | "f";
  logged: boolean;
  parents: number[];
  /** As ALTER TABLE ... REPLICA IDENTITY writes it. */
  identity: string;
  columns: Column[];
  key: string[] | null;
  partitionColumns: string[];
  /** `part` where the publication has a row filter or a column list. */
  published: "whole" | "part" | null;
  /** Those that have its updates or deletes. A `later` one took it in after the source was first set up. */
  otherPublications: { name: string; later: boolean }[];
  /** Why its updates would fail if it were published with a full identity. */
  clash: string | null;
  /** Each trigger of the source, and whether it always fires. */
  triggers: Record<string, boolean>;
  /** Stays the same for as long as nobody touches what captures it. */
  seal: string;
  readable: boolean;
  noted?: Note;
}

export interface Table {
  /** As changes name it. */
  name: string;
  root: Relation;
  /** The root and all its partitions. */
  relations: Relation[];
  selected: boolean;
  /** Why some of its changes would not be seen in full. */
  fault?: string;
  sinceMs: number;
}

/** The source's own objects. */
interface OwnObjects {
  schema: boolean;
  /** The record of what set-up granted, which the first release did not keep. */
  grants: boolean;
  log: boolean;
  /** The log is as the first release made it. */
  logSequence: boolean;
  publishedLog: boolean;
  publication: boolean;
  wholePublication: boolean;
  /** Someone has made the publication again, FOR ALL TABLES. */
  allTables: boolean;
  guard: boolean;
  eventTrigger: boolean;
}

export interface Catalog {
  databaseOid: number;
  serverVersion: number;
  encoding: string;
  /** By the database's clock, the latest time at which it is known to have been so. */
  checkedAtMs: number;
  has: OwnObjects;
  tables: Map<string, Table>;
  byOid: Map<number, Table>;
  types: Map<number, ValueType>;
}

export const sqlName = ({ schema, name }: Relation): string => `${quoteName(schema)}.${quoteName(name)}`;

/** Generated columns are not in the WAL, so they are left out everywhere. */
export function fieldsOf(catalog: Catalog, columns: Column[]): Field[] {
  return columns.map(({ name, typeOid, generated }) => ({
    name,
    decode: generated ? undefined : decoderOf(catalog.types.get(typeOid)),
    structured: isStructured(catalog.types.get(typeOid)),
    losesText: textLossOf(catalog.types.get(typeOid)),
  }));
}

/**
 * For queries on the catalog. Postgres takes them for large ones, and would spend seconds compiling what runs in
 * milliseconds. In SQL_ASCII, a name or an enum's label may hold a byte that it would refuse to send as UTF-8.
 */
export function withCatalogSettings<T>(
  database: Sql | Db,
  encoding: string,
  read: (sql: Sql) => Promise<T>,
): Promise<T> {
  const settings = `SET LOCAL jit = off;${encoding === "SQL_ASCII" ? "SET LOCAL client_encoding = 'SQL_ASCII'" : ""}`;
  const set = (tx: Sql): Promise<T> => tx.script(settings).then(() => read(tx));
  return "transaction" in database ? database.transaction(set) : set(database);
}

export async function readCatalog(database: Sql, watch: Watch): Promise<Catalog> {
  const own = ownName(watch);
  type Overview = Pick<Catalog, "databaseOid" | "serverVersion" | "encoding" | "checkedAtMs"> &
    OwnObjects & { whole: boolean | null };
  const [overview] = await database.query<Overview>(
    `SELECT *, ${NOW_MS} AS "checkedAtMs" FROM (${overviewSql(own)}) overview`,
  );
  const { databaseOid, serverVersion, encoding, checkedAtMs, whole, ...has } = overview as Overview;
  const { relations, notes, types } = await withCatalogSettings(database, encoding, async (sql) => {
    const relations = await sql.query<Relation>(relationsSql(watch, serverVersion));
    const notes = has.schema ? await sql.query<Note & { oid: number }>(notesSql(own)) : [];
    const typeOids = new Set(relations.flatMap(({ columns }) => columns.map(({ typeOid }) => typeOid)));
    return { relations, notes, types: await sql.query<ValueType & { start: number }>(TYPES, [[...typeOids]]) };
  });

  const catalog: Catalog = {
    databaseOid,
    serverVersion,
    encoding,
    checkedAtMs,
    has: { ...has, publication: whole !== null, wholePublication: whole === true },
    tables: new Map(),
    byOid: new Map(),
    types: new Map(types.map(({ start, ...type }) => [start, type])),
  };
  const relationOf = new Map(relations.map((relation) => [relation.oid, relation]));
  // A statement on a table also writes to those that inherit from it.
  const selected = (relation: Relation | undefined): boolean =>
    relation !== undefined &&
    (isNamed(watch, relation) || relation.parents.some((oid) => selected(relationOf.get(oid))));
  for (const root of relations.filter(({ oid, rootOid }) => oid === rootOid)) {
    const name = tableName(root.schema, root.name);
    const table: Table = { name, root, relations: [], selected: selected(root), sinceMs: 0 };
    catalog.tables.set(name, table);
    catalog.byOid.set(root.oid, table);
  }
  const noteOf = new Map(notes.map((note) => [note.oid, note]));
  for (const relation of relations) {
    const table = catalog.byOid.get(relation.rootOid);
    if (!table) continue;
    relation.noted = noteOf.get(relation.oid);
    catalog.byOid.set(relation.oid, table);
    table.relations.push(relation);
    table.sinceMs = Math.max(table.sinceMs, relation.noted?.sinceMs ?? 0);
    const fault = obstacleOf(relation) ?? faultOf(catalog, watch, relation);
    if (fault) table.fault ??= `${relation === table.root ? "it" : `its partition ${relation.name}`} ${fault}`;
  }
  return catalog;
}

function isNamed({ tables, schemas, canary }: Watch, { schema, name }: Relation): boolean {
  if (!tables && !schemas) return canary || schema === "public";
  return Boolean(
    schemas?.includes(schema) || tables?.includes(tableName(schema, name)) || tables?.includes(`${schema}.${name}`),
  );
}

/** Those of the `tables` setting that the database does not have. */
export function missingTables({ tables }: Catalog, watch: Watch): string[] {
  return (watch.tables ?? [])
    .filter((name) => !tables.has(name))
    .map((name) => name.replace(/^public\./, ""))
    .filter((name) => !tables.has(name));
}

/** Why no set-up could watch a relation. */
export function obstacleOf(relation: Relation): string | undefined {
  return relation.kind === "f" ? "is a foreign table" : undefined;
}

/** Why a relation cannot be published. Triggers then copy its rows to the log, which is published in its place. */
export function unpublishable({ kind, logged, clash }: Relation): string | undefined {
  if (kind !== "r") return undefined;
  return logged ? (clash ?? undefined) : "is unlogged";
}

/** One that has its triggers keeps them when the cause is gone, so that it is watched without a break. */
export function usesTriggers(catalog: Catalog, watch: Watch, relation: Relation): boolean {
  if (relation.kind !== "r") return false;
  if (watch.mode === "triggers" || unpublishable(relation)) return true;
  return catalog.has.publishedLog && triggerNames(watch).rows in relation.triggers;
}

/** What set-up has still to do before all of a relation's changes are seen. */
export function faultOf(catalog: Catalog, watch: Watch, relation: Relation): string | undefined {
  const names = triggerNames(watch);
  const { has } = catalog;
  if (!relation.noted) return "is not set up";
  if (watch.comments && !relation.triggers[names.comment]) return "has no comment trigger that always fires";
  if (relation.kind !== "r") return undefined;
  if (!usesTriggers(catalog, watch, relation)) {
    if (relation.identity !== "FULL") return "lacks REPLICA IDENTITY FULL";
    return relation.published === "whole" && has.wholePublication ? undefined : "is not published in full";
  }
  if (!relation.triggers[names.rows] || !relation.triggers[names.truncate]) {
    const cause = watch.mode === "wal" && unpublishable(relation);
    return cause ? `${cause}, so it needs capture triggers` : "has no capture trigger that always fires";
  }
  if (watch.mode === "triggers") return has.log ? undefined : "has no trigger log";
  return has.publishedLog && has.wholePublication ? undefined : "has a trigger log that is not published";
}

export interface CatalogReader {
  /** Inside a transaction, give it `tx`: PGlite has no other connection. */
  (tx?: Sql): Promise<Catalog>;
  /** What it last gave of a database that is set up. */
  latest?: Catalog;
}

/** Gives the catalog as it is at the time of each call. It is read again only when a cheap digest of it has moved. */
export function catalogReader(database: Sql, watch: Watch): CatalogReader {
  const digest = digestSql(ownName(watch));
  let known: { digest: string; catalog: Catalog } | undefined;
  async function read(sql: Sql): Promise<Catalog> {
    const [now] = await sql.query<{ digest: string; atMs: number }>(digest).catch((error) => {
      if (error.code === UNDEFINED_TABLE) return [];
      throw error;
    });
    if (!now) {
      reader.latest = undefined;
      return readCatalog(sql, watch);
    }
    if (known?.digest !== now.digest) known = { digest: now.digest, catalog: await readCatalog(sql, watch) };
    // A transaction's snapshot is older than its statement.
    else if (sql === database) known.catalog.checkedAtMs = now.atMs;
    reader.latest = known.catalog;
    return known.catalog;
  }
  const shared = coalesce(() => read(database));
  const reader: CatalogReader = (tx) => (tx ? read(tx) : shared());
  return reader;
}

export const UNDEFINED_TABLE = "42P01";
