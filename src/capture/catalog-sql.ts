// The queries of a watched database's catalog. None locks a table of the application, so none waits for a migration.
// In the fragments, `c` is a row of pg_class and `t` is set-up's note. What only some versions have is read through to_json.
import { msOf } from "./feed.js";
import { ownName, quoteText, triggerNames } from "./names.js";
import type { Watch } from "./settings.js";

const triggerList = (watch: Watch): string => Object.values(triggerNames(watch)).map(quoteText).join(", ");

/** The oid of one of the source's own tables. Unlike to_regclass, it needs no privilege. */
const ownTable = (own: string, name: string): string =>
  `(SELECT o.oid FROM pg_class o JOIN pg_namespace s ON s.oid = o.relnamespace WHERE s.nspname = '${own}' AND o.relname = '${name}')`;

/** `whole` is null where there is no publication. From Postgres 18, one must take in stored generated columns. */
export const overviewSql = (own: string): string => `
  SELECT oid::int8 AS "databaseOid", current_setting('server_version_num')::int AS "serverVersion",
    current_setting('server_encoding') AS encoding,
    ${ownTable(own, "tables")} IS NOT NULL AS schema, ${ownTable(own, "log")} IS NOT NULL AS log,
    ${ownTable(own, "grants")} IS NOT NULL AS grants,
    EXISTS (SELECT FROM pg_attribute WHERE attrelid = ${ownTable(own, "log")} AND attidentity <> '') AS "logSequence",
    EXISTS (SELECT FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
      WHERE pubname = '${own}' AND prrelid = ${ownTable(own, "log")}) AS "publishedLog",
    EXISTS (SELECT FROM pg_proc JOIN pg_namespace s ON s.oid = pronamespace
      WHERE nspname = '${own}' AND proname = 'guard') AS guard,
    EXISTS (SELECT FROM pg_event_trigger WHERE evtname = '${own}') AS "eventTrigger",
    EXISTS (SELECT FROM pg_publication WHERE pubname = '${own}' AND puballtables) AS "allTables",
    (SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND to_json(p) ->> 'pubgencols' IS DISTINCT FROM 'n'
     FROM pg_publication p WHERE pubname = '${own}') AS whole
  FROM pg_database WHERE datname = current_database()`;

const FAMILY = "(c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid)))";

/** The other publications `p` that have the updates or deletes of `c`, with the entry `r` where one names it. */
function othersOf(own: string, serverVersion: number): string {
  const bySchema = `OR EXISTS (SELECT FROM pg_publication_namespace JOIN pg_class k ON k.relnamespace = pnnspid
        WHERE pnpubid = p.oid AND k.oid = ANY ${FAMILY})`;
  return `pg_publication p LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = ANY ${FAMILY}
      WHERE pubname <> '${own}' AND (pubupdate OR pubdelete)
      AND (puballtables OR r.oid IS NOT NULL ${serverVersion >= 150_000 ? bySchema : ""})`;
}

/** Why Postgres would refuse to update `c` if it were published with a full identity: see CheckCmdReplicaIdentity. */
export function clashSql(own: string, serverVersion: number): string {
  const generated = (kind: string): string =>
    `EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = '${kind}' AND NOT attisdropped)`;
  return `CASE WHEN ${generated("v")} THEN 'has a virtual generated column' ELSE (
      SELECT 'is in publication ' || pubname || CASE WHEN to_json(r) ->> 'prattrs' IS NULL
        THEN ', which leaves out its generated column' ELSE ', which has a column list' END
      FROM ${othersOf(own, serverVersion)}
      AND (to_json(r) ->> 'prattrs' IS NOT NULL OR to_json(p) ->> 'pubgencols' = 'n' AND ${generated("s")}) LIMIT 1) END`;
}

/** Names the catalog rows by which `c` is captured. Whoever undoes one of them and puts it back gives it another. */
export function sealSql(watch: Watch): string {
  const own = ownName(watch);
  const log = `(SELECT ${ownTable(own, "log")} FROM pg_trigger WHERE tgrelid = c.oid AND tgname = '${triggerNames(watch).rows}')`;
  return `concat_ws(' ',
    (SELECT string_agg(concat(r.oid, '/', p.xmin), ' ' ORDER BY r.oid) FROM pg_publication_rel r
     JOIN pg_publication p ON p.oid = prpubid WHERE pubname = '${own}' AND prrelid = ANY (ARRAY[c.oid, ${log}])),
    (SELECT string_agg(concat(oid, '/', xmin), ' ' ORDER BY oid) FROM pg_trigger
     WHERE tgrelid = c.oid AND tgname IN (${triggerList(watch)})),
    (SELECT relfilenode FROM pg_class WHERE oid = ${log}))`;
}

/** The identity to put back. Its index may have been renamed, rebuilt or dropped since. */
export const NOTED_IDENTITY = `CASE WHEN t.identity IN ('FULL', 'DEFAULT', 'NOTHING') THEN t.identity ELSE coalesce((
      SELECT 'USING INDEX ' || quote_ident(i.relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid
      WHERE indrelid = t.relation AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
      AND (i.oid::text = to_json(t) ->> 'identity_index' OR 'USING INDEX ' || quote_ident(i.relname) = t.identity)
      AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey) AND NOT attnotnull)
      LIMIT 1), 'DEFAULT') END`;

export const notesSql = (own: string): string => `
  SELECT relation::oid::int8 AS oid, ${msOf("since")} AS "sinceMs", ${NOTED_IDENTITY} AS identity,
    to_json(t) ->> 'name' AS name, to_json(t) ->> 'seal' AS seal
  FROM ${own}.tables t`;

// The key is the primary key, else a unique index on columns that cannot be NULL.
export function relationsSql(watch: Watch, serverVersion: number): string {
  const own = ownName(watch);
  return `
  SELECT c.oid::int8, coalesce(pg_partition_root(c.oid)::oid, c.oid)::int8 AS "rootOid", n.nspname::text AS schema,
    c.relname::text AS name, c.relkind::text AS kind, c.relpersistence = 'p' AS logged,
    (SELECT coalesce(json_agg(inhparent::int8), '[]') FROM pg_inherits WHERE inhrelid = c.oid) AS parents,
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
     FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = c.oid AND pubname = '${own}') AS published,
    (SELECT coalesce(json_agg(json_build_object('name', pubname,
       'later', coalesce(r.oid, p.oid) > (SELECT oid FROM pg_namespace WHERE nspname = '${own}'))), '[]')
     FROM ${othersOf(own, serverVersion)}) AS "otherPublications",
    ${clashSql(own, serverVersion)} AS clash,
    (SELECT coalesce(json_object_agg(tgname, tgenabled = 'A'), '{}') FROM pg_trigger
     WHERE tgrelid = c.oid AND tgname IN (${triggerList(watch)})) AS triggers,
    ${sealSql(watch)} AS seal,
    has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE') AS readable
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE (c.relkind IN ('r', 'p') OR c.relkind = 'f' AND c.relispartition)
    AND n.nspname !~ '^(pg_|information_schema$|writewatch_)'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
  ORDER BY n.nspname, c.relname`;
}

export const TYPES = `
  WITH RECURSIVE walk(start, oid, is_array, cast_oid) AS (
    SELECT oid, oid, false, oid FROM pg_type WHERE oid < 16384 OR oid = ANY ($1::int8[]::oid[])
    UNION ALL
    SELECT start, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, is_array OR typtype <> 'd',
      CASE WHEN typtype = 'd' AND NOT is_array THEN typbasetype ELSE cast_oid END
    FROM walk JOIN pg_type USING (oid)
    WHERE typtype = 'd' OR typoutput = 'array_out'::regproc AND typdelim = ',' AND NOT is_array)
  SELECT start::int8, oid::int8, is_array AS "array", format_type(cast_oid, -1) AS sql FROM walk JOIN pg_type USING (oid)
  WHERE NOT (typtype = 'd' OR typoutput = 'array_out'::regproc AND typdelim = ',' AND NOT is_array)`;

/** Moves with all that the catalog and the column types are read from. A row's xmin moves with any change to it. */
export const digestSql = (own: string): string => `
  SELECT ${msOf("statement_timestamp()")} AS "atMs", concat_ws(' ',
    (SELECT sum(hashtext(concat_ws(' ', oid, relname, relnamespace, relreplident, relpersistence, relispartition, relacl)))
     FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'f') AND relpersistence <> 't'),
    (SELECT relfilenode FROM pg_class WHERE oid = ${ownTable(own, "log")}),
    (SELECT sum(hashtext(nspname || oid)) FROM pg_namespace),
    (SELECT sum(hashtext(xmin::text)) FROM pg_inherits),
    (SELECT sum(hashtext(xmin::text)) FROM pg_publication),
    (SELECT sum(hashtext(xmin::text)) FROM pg_publication_rel),
    (SELECT sum(hashtext(xmin::text)) FROM pg_trigger WHERE NOT tgisinternal),
    (SELECT sum(hashtext(xmin::text)) FROM pg_enum),
    (SELECT sum(hashtext(xmin::text)) FROM pg_type WHERE oid >= 16384 AND typtype <> 'c' AND typelem = 0),
    (SELECT sum(hashtext(xmin::text)) FROM pg_proc WHERE proname = 'guard'),
    (SELECT sum(hashtext(xmin::text)) FROM pg_index WHERE indisunique AND indisvalid AND indrelid = ANY (noted)),
    (SELECT sum(hashtext(xmin::text)) FROM pg_attribute WHERE attrelid = ANY (noted) AND attnum > 0),
    notes) AS digest
  FROM (SELECT array_agg(relation::oid) AS noted, sum(hashtext(xmin::text)) AS notes FROM ${own}.tables) t`;
