// The objects that set-up keeps in a watched database, in a schema of the source's own.
import { MARKER_SETTING } from "../model/protocol.js";
import { COMMENT_MARKER, ownName } from "./names.js";
import type { Watch } from "./settings.js";
import { TEXT_SETTINGS } from "./values.js";

export function schemaSql(own: string): string[] {
  return [
    `CREATE SCHEMA IF NOT EXISTS ${own};`,
    `CREATE TABLE IF NOT EXISTS ${own}.tables (
  relation regclass PRIMARY KEY,
  since timestamptz NOT NULL DEFAULT clock_timestamp(),
  identity text NOT NULL -- The replica identity to put back.
);`,
  ];
}

/** The log, and the trigger function that fills it. It runs as its owner, so that writers need no grant. */
export function logSql(own: string): string[] {
  return [
    `CREATE TABLE ${own}.log (
  id bigint GENERATED ALWAYS AS IDENTITY,
  xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  op text NOT NULL,
  relation oid, schema text, name text, columns text, marker text, comment text, before text, after text
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);`,
    `DROP TABLE IF EXISTS ${own}.log_state;`,
    `CREATE TABLE ${own}.log_state (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), pruned_round bigint NOT NULL);`,
    // Under a publication for all tables, deleting from a table with no identity is an error.
    `ALTER TABLE ${own}.log REPLICA IDENTITY FULL;`,
    `INSERT INTO ${own}.log_state (pruned_round) VALUES (0);`,
    `CREATE OR REPLACE FUNCTION ${own}.capture() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp ${TEXT_SETTINGS.map((setting) => `SET ${setting}`).join(" ")} AS $$
BEGIN
  INSERT INTO ${own}.log (op, relation, schema, name, columns, marker, comment, before, after)
  SELECT lower(TG_OP), TG_RELID, TG_TABLE_SCHEMA, TG_TABLE_NAME,
    json_agg(json_build_array(attname, atttypid::int8, attgenerated) ORDER BY attnum),
    current_setting('${MARKER_SETTING}', true), current_setting('${COMMENT_MARKER}', true),
    CASE WHEN TG_OP IN ('UPDATE', 'DELETE') THEN OLD::text END, CASE WHEN TG_OP IN ('INSERT', 'UPDATE') THEN NEW::text END
  FROM pg_attribute WHERE attrelid = TG_RELID AND attnum > 0 AND NOT attisdropped;
  RETURN NULL;
END $$;`,
    `REVOKE EXECUTE ON FUNCTION ${own}.capture() FROM PUBLIC;`,
  ];
}

/** Only a comment at the very end counts, since one anywhere else may be inside a string. */
export function commentSql(watch: Watch): string {
  const emit = watch.mode === "wal" ? `\n    PERFORM pg_logical_emit_message(true, '${COMMENT_MARKER}', claim);` : "";
  return `CREATE OR REPLACE FUNCTION ${ownName(watch)}.read_comment() RETURNS trigger LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp AS $$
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
