// The objects that set-up keeps in a watched database, in a schema of the source's own.

import { TEXT_SETTINGS } from "../engine/postgres/values.js";
import { MARKER_SETTING } from "../model/protocol.js";
import { clashSql, NOTED_IDENTITY } from "./catalog-sql.js";
import { COMMENT_MARKER, ownName } from "./names.js";
import type { Watch } from "./settings.js";

const AS_OWNER = "LANGUAGE plpgsql SECURITY DEFINER\nSET search_path = pg_catalog, pg_temp";

/** It also brings the schema of the first release up to date. */
export function schemaSql(own: string): string[] {
  return [
    `CREATE SCHEMA IF NOT EXISTS ${own};`,
    `CREATE TABLE IF NOT EXISTS ${own}.tables (
  relation regclass PRIMARY KEY,
  since timestamptz NOT NULL DEFAULT clock_timestamp(),
  identity text NOT NULL -- The replica identity to put back.
);`,
    `ALTER TABLE ${own}.tables ADD IF NOT EXISTS identity_index oid, ADD IF NOT EXISTS name text, ADD IF NOT EXISTS seal text;`,
    `CREATE TABLE IF NOT EXISTS ${own}.grants (grantee name NOT NULL, relation regclass, schema name, schema_oid oid); -- To take back.`,
  ];
}

/** A sequence would not do: the application's lastval() would give the log's id in place of its own. */
const LOG_ID = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint";

export function logSql(own: string): string[] {
  return [
    `CREATE TABLE ${own}.log (
  id bigint NOT NULL DEFAULT ${LOG_ID},
  xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  op text NOT NULL,
  relation oid, schema text, name text, columns text, marker text, comment text, before text, after text
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);`,
    `DROP TABLE IF EXISTS ${own}.log_state;`,
    `CREATE TABLE ${own}.log_state (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), pruned_round bigint NOT NULL);`,
    // Under a publication, deleting from a table with no identity is an error.
    `ALTER TABLE ${own}.log REPLICA IDENTITY FULL;`,
    `INSERT INTO ${own}.log_state (pruned_round) VALUES (0);`,
    ...captureSql(own),
  ];
}

export function logUpgradeSql(own: string): string[] {
  return [`ALTER TABLE ${own}.log ALTER id DROP IDENTITY, ALTER id SET DEFAULT ${LOG_ID};`, ...captureSql(own)];
}

/** Two images of this size still make a row that Postgres can build and send. */
const MAX_LOGGED_BYTES = 256 * 1024 ** 2;

/**
 * It runs as its owner, so that writers need no grant. A row that cannot be made into text is logged with no images.
 * The insert is outside of the block that catches that, as it would cost each row a transaction id.
 */
function captureSql(own: string): string[] {
  return [
    `CREATE OR REPLACE FUNCTION ${own}.capture() RETURNS trigger ${AS_OWNER} ${TEXT_SETTINGS.map((setting) => `SET ${setting}`).join(" ")} AS $$
DECLARE
  old_text text;
  new_text text;
BEGIN
  IF to_regclass('${own}.log') IS NULL THEN RETURN NULL; END IF;
  BEGIN
    IF TG_OP IN ('UPDATE', 'DELETE') THEN old_text := concat(OLD); END IF;
    IF TG_OP IN ('INSERT', 'UPDATE') THEN new_text := concat(NEW); END IF;
    IF greatest(octet_length(old_text), octet_length(new_text)) > ${MAX_LOGGED_BYTES} THEN RAISE program_limit_exceeded; END IF;
  EXCEPTION WHEN OTHERS THEN
    old_text := NULL;
    new_text := NULL;
  END;
  INSERT INTO ${own}.log (op, relation, schema, name, columns, marker, comment, before, after)
  SELECT lower(TG_OP), TG_RELID, TG_TABLE_SCHEMA, TG_TABLE_NAME,
    json_agg(json_build_array(attname, atttypid::int8, attgenerated) ORDER BY attnum),
    current_setting('${MARKER_SETTING}', true), current_setting('${COMMENT_MARKER}', true), old_text, new_text
  FROM pg_attribute WHERE attrelid = TG_RELID AND attnum > 0 AND NOT attisdropped;
  RETURN NULL;
END $$;`,
    `REVOKE EXECUTE ON FUNCTION ${own}.capture() FROM PUBLIC;`,
  ];
}

/** Only a comment at the very end counts, since one anywhere else may be inside a string. */
export function commentSql(watch: Watch): string {
  const emit = watch.mode === "wal" ? `\n    PERFORM pg_logical_emit_message(true, '${COMMENT_MARKER}', claim);` : "";
  return `CREATE OR REPLACE FUNCTION ${ownName(watch)}.read_comment() RETURNS trigger ${AS_OWNER} AS $$
DECLARE
  claim text := coalesce(substring(right(current_query(), 2000) FROM
    '/[*](?:[^*]*[, ])?traceparent=''([0-9a-f-]{55})''[^*]*[*]/[[:space:];]*$'), '');
BEGIN
  IF claim <> coalesce(current_setting('${COMMENT_MARKER}', true), '') THEN
    PERFORM set_config('${COMMENT_MARKER}', claim, true);${emit}
  END IF;
  RETURN NULL;
END $$;`;
}

/** Set-up's own statements must not set the guard off. */
export const pauseGuardSql = (own: string): string => `SET LOCAL ${own}.guard = 'paused';`;

/**
 * After a migration, the publication or the full identity can make Postgres refuse a table's updates.
 * The guard lets go of such a table. It is then unwatched, until set-up gives it triggers.
 */
export function guardSql(own: string, serverVersion: number): string[] {
  return [
    `CREATE OR REPLACE FUNCTION ${own}.guard() RETURNS void ${AS_OWNER} SET jit = off SET lock_timeout = '200ms' AS $$
DECLARE
  harmed record;
BEGIN
  IF current_setting('${own}.guard', true) = 'paused' THEN RETURN; END IF;
  PERFORM set_config('${own}.guard', 'paused', true);
  IF EXISTS (SELECT FROM pg_publication p WHERE pubname = '${own}' AND to_json(p) ->> 'pubgencols' = 'n') THEN
    EXECUTE 'ALTER PUBLICATION ${own} SET (publish_generated_columns = stored)';
  END IF;
  FOR harmed IN
    SELECT t.relation, ours.oid IS NOT NULL AS published, c.relreplident = 'f' AS is_full, ${NOTED_IDENTITY} AS identity
    FROM ${own}.tables t JOIN pg_class c ON c.oid = t.relation LEFT JOIN pg_publication_rel ours
      ON ours.prrelid = c.oid AND ours.prpubid = (SELECT oid FROM pg_publication WHERE pubname = '${own}')
    WHERE CASE WHEN c.relreplident = 'f' THEN (ours.oid IS NOT NULL OR t.identity <> 'FULL') AND
    ${clashSql(own, serverVersion)} IS NOT NULL
    ELSE ours.oid IS NOT NULL AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indimmediate
      AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) END
  LOOP
    BEGIN
      IF harmed.published THEN EXECUTE format('ALTER PUBLICATION ${own} DROP TABLE ONLY %s', harmed.relation); END IF;
      IF harmed.is_full THEN EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY %s', harmed.relation, harmed.identity); END IF;
      UPDATE ${own}.tables SET identity = 'FULL' WHERE relation = harmed.relation;
    EXCEPTION WHEN OTHERS THEN
      NULL; -- The table is busy, and the monitor tries again.
    END;
  END LOOP;
  PERFORM set_config('${own}.guard', '', true);
END $$;`,
    `REVOKE EXECUTE ON FUNCTION ${own}.guard() FROM PUBLIC;`,
  ];
}

/** Runs the guard inside each migration, so that no update fails at all. Only a superuser may make it. */
export function eventTriggerSql(own: string): string[] {
  return [
    `CREATE OR REPLACE FUNCTION ${own}.after_ddl() RETURNS event_trigger ${AS_OWNER} AS $$
BEGIN
  PERFORM ${own}.guard();
EXCEPTION WHEN OTHERS THEN
  NULL; -- A migration never fails for Writewatch's sake.
END $$;`,
    `CREATE EVENT TRIGGER ${own} ON ddl_command_end
  WHEN TAG IN ('ALTER TABLE', 'DROP INDEX', 'CREATE PUBLICATION', 'ALTER PUBLICATION') EXECUTE FUNCTION ${own}.after_ddl();`,
  ];
}
