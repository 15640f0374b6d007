// What a watched database's catalog says of its tables, and of how far they are set up.

import { coalesce } from "../lib/concurrency.js";
import type { Sql } from "../store/db.js";
import { msOf } from "./feed.js";
import { ownName, quoteName, tableName, triggerNames } from "./names.js";
import type { Watch } from "./settings.js";
import { decoderOf, type Field, type ValueType } from "./values.js";

export interface Column {
  name: string;
  typeOid: number;
  generated: "" | "s" | "v";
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
  /** As ALTER TABLE ... REPLICA IDENTITY writes it. */
  identity: string;
  columns: Column[];
  key: string[] | null;
  partitionColumns: string[];
  /** `part` where the publication has a row filter or a column list. */
  published: "whole" | "part" | null;
  publishedByOthers: boolean;
  /** Each trigger of the source, and whether it always fires. */
  triggers: Record<string, boolean>;
  readable: boolean;
  /** What set-up noted. */
  noted?: { sinceMs: number; identity: string };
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

export interface Catalog {
  databaseOid: number;
  serverVersion: number;
  /** The source's own objects. */
  has: { schema: boolean; log: boolean; publication: boolean; wholePublication: boolean };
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
  }));
}

const OVERVIEW = `
  SELECT oid::int8 AS "databaseOid", current_setting('server_version_num')::int AS "serverVersion",
    to_regclass($1 || '.tables') IS NOT NULL AS schema, to_regclass($1 || '.log') IS NOT NULL AS log,
    (SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate FROM pg_publication WHERE pubname = $1) AS whole
  FROM pg_database WHERE datname = current_database()`;

// The key is the primary key, else a unique index on columns that cannot be NULL.
const RELATIONS = `
  SELECT c.oid::int8, coalesce(pg_partition_root(c.oid)::oid, c.oid)::int8 AS "rootOid", n.nspname::text AS schema,
    c.relname::text AS name, c.relkind::text AS kind, c.relpersistence = 'p' AS logged,
    CASE c.relreplident WHEN 'f' THEN 'FULL' WHEN 'd' THEN 'DEFAULT' ELSE coalesce((
      SELECT 'USING INDEX ' || quote_ident(relname) FROM pg_index JOIN pg_class ON oid = indexrelid
      WHERE indrelid = c.oid AND indisreplident), 'NOTHING') END AS identity,
    (SELECT coalesce(json_agg(json_build_object('name', attname, 'typeOid', atttypid::int8, 'generated', attgenerated)
       ORDER BY attnum), '[]') FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns,
    (SELECT json_agg(attname ORDER BY place)
     FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY k(number, place)
       LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum = number
     WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND place <= indnkeyatts
     GROUP BY indexrelid, indisprimary HAVING bool_and(coalesce(attnotnull AND attgenerated = '', false))
     ORDER BY indisprimary DESC, indexrelid LIMIT 1) AS key,
    (SELECT coalesce(json_agg(attname), '[]') FROM pg_partitioned_table
       JOIN pg_attribute ON attrelid = partrelid AND attnum = ANY (partattrs::int2[])
     WHERE partrelid = c.oid) AS "partitionColumns",
    (SELECT CASE WHEN coalesce(to_json(r) ->> 'prqual', to_json(r) ->> 'prattrs') IS NULL THEN 'whole' ELSE 'part' END
     FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = c.oid AND pubname = $1) AS published,
    (n.nspname, c.relname) IN (SELECT schemaname, tablename FROM pg_publication_tables WHERE pubname <> $1)
      AS "publishedByOthers",
    (SELECT coalesce(json_object_agg(tgname, tgenabled = 'A'), '{}') FROM pg_trigger
     WHERE tgrelid = c.oid AND tgname = ANY ($2::text[])) AS triggers,
    has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE') AS readable
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE (c.relkind IN ('r', 'p') OR c.relkind = 'f' AND c.relispartition)
    AND n.nspname !~ '^(pg_|information_schema$|writewatch_)'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
  ORDER BY n.nspname, c.relname`;

const TYPES = `
  WITH RECURSIVE walk(start, oid, is_array, cast_oid) AS (
    SELECT oid, oid, false, oid FROM pg_type WHERE oid < 16384 OR oid = ANY ($1::int8[]::oid[])
    UNION ALL
    SELECT start, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, is_array OR typtype <> 'd',
      CASE WHEN typtype = 'd' AND NOT is_array THEN typbasetype ELSE cast_oid END
    FROM walk JOIN pg_type USING (oid)
    WHERE typtype = 'd' OR typoutput = 'array_out'::regproc AND typdelim = ',' AND NOT is_array)
  SELECT start::int8, oid::int8, is_array AS "array", format_type(cast_oid, -1) AS sql FROM walk JOIN pg_type USING (oid)
  WHERE NOT (typtype = 'd' OR typoutput = 'array_out'::regproc AND typdelim = ',' AND NOT is_array)`;

export async function readCatalog(database: Sql, watch: Watch): Promise<Catalog> {
  const own = ownName(watch);
  type Overview = { databaseOid: number; serverVersion: number; schema: boolean; log: boolean; whole: boolean | null };
  const [overview] = await database.query<Overview>(OVERVIEW, [own]);
  const { databaseOid, serverVersion, schema, log, whole } = overview as Overview;
  const relations = await database.query<Relation>(RELATIONS, [own, Object.values(triggerNames(watch))]);
  const notes = schema
    ? await database.query<{ oid: number; sinceMs: number; identity: string }>(
        `SELECT relation::oid::int8 AS oid, ${msOf("since")} AS "sinceMs", identity
         FROM ${own}.tables`,
      )
    : [];
  const typeOids = new Set(relations.flatMap(({ columns }) => columns.map(({ typeOid }) => typeOid)));
  const types = await database.query<ValueType & { start: number }>(TYPES, [[...typeOids]]);

  const catalog: Catalog = {
    databaseOid,
    serverVersion,
    has: { schema, log, publication: whole !== null, wholePublication: whole === true },
    tables: new Map(),
    byOid: new Map(),
    types: new Map(types.map(({ start, ...type }) => [start, type])),
  };
  for (const root of relations.filter(({ oid, rootOid }) => oid === rootOid)) {
    const name = tableName(root.schema, root.name);
    const table: Table = { name, root, relations: [], selected: isSelected(watch, root), sinceMs: 0 };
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
    const fault = obstacleOf(catalog, watch, relation) ?? faultOf(catalog, watch, relation);
    if (fault) table.fault ??= `${relation === table.root ? "it" : `its partition ${relation.name}`} ${fault}`;
  }
  return catalog;
}

function isSelected({ tables, schemas, canary }: Watch, { schema, name }: Relation): boolean {
  if (!tables && !schemas) return canary || schema === "public";
  return Boolean(
    schemas?.includes(schema) || tables?.includes(tableName(schema, name)) || tables?.includes(`${schema}.${name}`),
  );
}

/** Why no set-up could watch a relation. */
export function obstacleOf(catalog: Catalog, watch: Watch, relation: Relation): string | undefined {
  if (relation.kind === "f") return "is a foreign table";
  if (watch.mode === "triggers" || relation.kind === "p") return undefined;
  if (!relation.logged) return "is unlogged, which only triggers can watch";
  // Postgres would refuse the application's updates to it.
  if (catalog.serverVersion >= 180_000 && relation.columns.some(({ generated }) => generated === "v")) {
    return "has a virtual generated column, which only triggers can watch";
  }
  return undefined;
}

/** What set-up has still to do before all of a relation's changes are seen. */
export function faultOf(catalog: Catalog, watch: Watch, relation: Relation): string | undefined {
  const names = triggerNames(watch);
  if (!relation.noted) return "is not set up";
  if (watch.comments && !relation.triggers[names.comment]) return "has no comment trigger that always fires";
  if (relation.kind !== "r") return undefined;
  if (watch.mode === "triggers") {
    const fires = relation.triggers[names.rows] && relation.triggers[names.truncate];
    return fires ? undefined : "has no capture trigger that always fires";
  }
  if (relation.identity !== "FULL") return "lacks REPLICA IDENTITY FULL";
  return relation.published === "whole" && catalog.has.wholePublication ? undefined : "is not published in full";
}

/** Inside a transaction, give it `tx`: PGlite has no other connection. */
export type CatalogReader = (tx?: Sql) => Promise<Catalog>;

/** Gives the catalog as it is at the time of each call. It is read again only when a cheap digest of it has moved. */
export function catalogReader(database: Sql, watch: Watch): CatalogReader {
  const own = ownName(watch);
  const digest = `
    SELECT concat_ws(' ',
      (SELECT sum(hashtext(concat_ws(' ', oid, relname, relnamespace, relreplident, relpersistence, relispartition, relacl)))
       FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'f') AND relpersistence <> 't'),
      (SELECT sum(hashtext(nspname || oid)) FROM pg_namespace),
      (SELECT sum(hashtext(xmin::text)) FROM pg_publication),
      (SELECT sum(hashtext(xmin::text)) FROM pg_publication_rel),
      (SELECT sum(hashtext(xmin::text)) FROM pg_trigger WHERE NOT tgisinternal),
      (SELECT sum(indexrelid::int8) FROM pg_index WHERE indisunique AND indisvalid AND indrelid = ANY (noted)),
      (SELECT sum(hashtext(attname || atttypid)) FROM pg_attribute WHERE attrelid = ANY (noted) AND attnum > 0),
      latest) AS digest
    FROM (SELECT array_agg(relation::oid) AS noted, extract(epoch FROM max(since)) AS latest FROM ${own}.tables) t`;
  let known: { digest: string; catalog: Catalog } | undefined;
  async function read(sql: Sql): Promise<Catalog> {
    const [now] = await sql.query<{ digest: string }>(digest).catch((error) => {
      if (error.code === UNDEFINED_TABLE) return [];
      throw error;
    });
    if (!now) return readCatalog(sql, watch);
    if (known?.digest === now.digest) return known.catalog;
    const catalog = await readCatalog(sql, watch);
    known = { digest: now.digest, catalog };
    return catalog;
  }
  const shared = coalesce(() => read(database));
  return (tx) => (tx ? read(tx) : shared());
}

export const UNDEFINED_TABLE = "42P01";
