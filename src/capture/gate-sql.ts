// The gate's objects in a watched database. model/gate.ts says how an SDK uses them.
import { TEXT_SETTINGS } from "../engine/postgres/values.js";
import {
  GATE_PROTOCOL,
  GATE_SETTING,
  GUARD_CURSOR,
  IMAGE_SQLSTATE,
  MAX_GATED_ROWS,
  GATE_SCHEMA as OWN,
} from "../model/gate.js";
import { MAX_ROWS, TOO_MANY_ROWS } from "./lookup-read.js";

const FIXED_PATH = "SET search_path = pg_catalog, pg_temp";
const AS_TEXT = TEXT_SETTINGS.map((setting) => `SET ${setting}`).join(" ");
/** Planning these queries costs more than running them. */
const PLAN_ONCE = "SET plan_cache_mode = force_generic_plan SET jit = off";
const MAX_IMAGE_BYTES = 8 * 1024 ** 2;

const COUNT = `coalesce(nullif(current_setting('${GATE_SETTING.count}', true), ''), '0')`;
/** The condition of the triggers, and all that they cost an ungated write. */
export const IS_GATED = `current_setting('${GATE_SETTING.on}', true) = 'on'`;
export const IMAGE_FUNCTION = `${OWN}.send_image`;

/** As changes name the table of the row `c` of pg_class. */
const nameOf = (c: string): string =>
  `(SELECT CASE WHEN nspname = 'public' AND strpos(${c}.relname, '.') = 0 THEN ${c}.relname::text
      ELSE nspname || '.' || ${c}.relname END FROM pg_namespace WHERE oid = ${c}.relnamespace)`;
const stampOf = (oid: string): string =>
  `(SELECT concat_ws('/', ${oid}, count(*), sum(xmin::text::int8)) FROM pg_catalog.pg_attribute WHERE attrelid = ${oid} AND attnum > 0)`;

// Any role can switch the gate on, so it is sent only rows that it could read. Within a cascade or a SECURITY DEFINER
// function, current_user is somebody else.
const SEND_IMAGE = `CREATE OR REPLACE FUNCTION ${IMAGE_FUNCTION}() RETURNS trigger LANGUAGE plpgsql ${FIXED_PATH} ${AS_TEXT} AS $$
DECLARE
  n int := set_config('${GATE_SETTING.count}', (${COUNT}::int + 1)::text, true);
  reader name := coalesce(nullif(current_setting('role'), 'none'), session_user);
  old_text text;
  new_text text;
BEGIN
  IF n > ${MAX_GATED_ROWS} THEN RETURN NULL; END IF;
  IF has_table_privilege(reader, coalesce(pg_partition_root(TG_RELID), TG_RELID), 'SELECT')
    OR has_table_privilege(reader, '${OWN}.images', 'SELECT') THEN
    IF TG_OP <> 'INSERT' THEN old_text := concat(OLD); END IF;
    IF TG_OP <> 'DELETE' THEN new_text := concat(NEW); END IF;
    IF greatest(octet_length(old_text), octet_length(new_text)) > ${MAX_IMAGE_BYTES} THEN
      old_text := NULL;
      new_text := NULL;
    END IF;
  END IF;
  RAISE INFO USING ERRCODE = '${IMAGE_SQLSTATE}', MESSAGE =
    json_build_object('n', n, 'relation', TG_RELID::int8, 'op', lower(TG_OP), 'before', old_text, 'after', new_text);
  RETURN NULL;
END $$;`;

const GUARD = `CREATE OR REPLACE FUNCTION ${OWN}.guard() RETURNS void LANGUAGE plpgsql ${FIXED_PATH} AS $$
BEGIN
  IF (${IS_GATED} AND current_setting('${GATE_SETTING.judged}', true) = ${COUNT}) IS NOT TRUE THEN
    RAISE invalid_transaction_termination USING MESSAGE = 'Writewatch''s gate has not judged this transaction';
  END IF;
END $$;`;

// The key is chosen as capture chooses it: the primary key, else a unique index on columns that cannot be NULL.
const LAYOUT = `CREATE OR REPLACE FUNCTION ${OWN}.layout(relation oid) RETURNS json LANGUAGE plpgsql STABLE ${FIXED_PATH} ${PLAN_ONCE} AS $$
DECLARE
  root oid := coalesce(pg_partition_root(relation), relation);
BEGIN
  RETURN json_build_object(
    'key', (SELECT json_agg(attname ORDER BY place)
      FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY k(number, place)
        LEFT JOIN pg_attribute ON attrelid = root AND attnum = number
      WHERE indrelid = root AND indisunique AND indisvalid AND indpred IS NULL AND place <= indnkeyatts
      GROUP BY indexrelid, indisprimary HAVING bool_and(coalesce(attnotnull AND attgenerated = '', false))
      ORDER BY indisprimary DESC, indexrelid LIMIT 1),
    'partitionColumns', (SELECT coalesce(json_agg(DISTINCT attname), '[]') FROM pg_partitioned_table
      JOIN pg_attribute ON attrelid = partrelid AND attnum = ANY (partattrs::int2[])
      WHERE pg_partition_root(partrelid) = root),
    'columns', (SELECT coalesce(json_agg(json_build_object(
        'name', a.attname, 'oid', base.oid::int8, 'array', base.is_array, 'computed', a.attgenerated <> '',
        'minted', r.attidentity <> '' OR EXISTS (SELECT FROM pg_attrdef WHERE adrelid = root AND adnum = r.attnum
          AND pg_get_expr(adbin, adrelid) ~* 'nextval[(]|(random|uuid|ulid|nanoid)[a-z0-9_]*[(]|(now[(][)]|_timestamp).* [+] '),
        'references', (SELECT coalesce(json_agg(json_build_array(${nameOf("t")}, f.attname)), '[]')
          FROM pg_constraint JOIN pg_class t ON t.oid = confrelid
            JOIN pg_attribute f ON f.attrelid = confrelid AND f.attnum = confkey[array_position(conkey, r.attnum)]
          WHERE conrelid = root AND contype = 'f' AND conparentid = 0)
      ) ORDER BY a.attnum), '[]')
      FROM pg_attribute a JOIN pg_attribute r ON r.attrelid = root AND r.attname = a.attname, LATERAL (
        WITH RECURSIVE walk(oid, is_array, depth) AS (
          SELECT a.atttypid, false, 0
          UNION ALL
          SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, is_array OR typtype <> 'd', depth + 1
          FROM walk JOIN pg_type USING (oid)
          WHERE typtype = 'd' OR typoutput = 'array_out'::regproc AND typdelim = ',' AND NOT is_array)
        SELECT * FROM walk ORDER BY depth DESC LIMIT 1) base
      WHERE a.attrelid = relation AND a.attnum > 0 AND NOT a.attisdropped));
END $$;`;

// No write can do without its lock, whatever has become of the triggers. A trigger that is newer than the
// transaction, on a table that it has locked as for that, may have been switched off and on again.
const SETTLE = `CREATE OR REPLACE FUNCTION ${OWN}.settle(layouts boolean) RETURNS text LANGUAGE plpgsql ${FIXED_PATH} ${PLAN_ONCE} SET enable_seqscan = off AS $$
BEGIN
  RETURN (SELECT json_build_object(
    'protocol', ${GATE_PROTOCOL},
    'intact', coalesce(${IS_GATED} AND ARRAY['${GUARD_CURSOR}'] =
      ARRAY(SELECT name FROM pg_cursor() WHERE is_holdable AND creation_time >= now()), false),
    'count', ${COUNT}::int,
    'startMs', date_part('epoch', now()) * 1000,
    'nowMs', date_part('epoch', clock_timestamp()) * 1000,
    'relations', coalesce(json_agg(json_build_object(
      'oid', l.relation::int8,
      'table', coalesce((SELECT ${nameOf("r")} FROM pg_class r
        WHERE r.oid = coalesce(pg_partition_root(c.oid), c.oid)), 'a table that is gone'),
      'stamp', ${stampOf("c.oid")},
      'layout', CASE WHEN layouts AND c.oid IS NOT NULL THEN ${OWN}.layout(c.oid) END,
      'fault', CASE WHEN exclusive OR c.oid IS NULL THEN 'altered' WHEN (
        SELECT count(*) <> 1 OR bool_or(tgenabled <> 'A' OR strong AND age(xmin) <= 0)
        FROM pg_trigger WHERE tgrelid = c.oid AND tgfoid = '${IMAGE_FUNCTION}'::regproc) THEN 'unwatched' END)), '[]'))
  FROM (SELECT relation, bool_or(mode = 'AccessExclusiveLock') AS exclusive, bool_or(mode <> 'RowExclusiveLock') AS strong
    FROM pg_lock_status() WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384
      AND mode IN ('RowExclusiveLock', 'ShareRowExclusiveLock', 'AccessExclusiveLock') GROUP BY relation) l
    LEFT JOIN pg_class c ON c.oid = l.relation
  WHERE c.oid IS NULL OR (c.relkind IN ('r', 'f') OR exclusive AND c.relkind IN ('p', 'm')) AND c.relpersistence <> 't'
    AND NOT starts_with(c.relnamespace::regnamespace::text, 'writewatch_'));
END $$;`;

// It reads with the caller's rights, and with the caller's search path, which has the operators of types such as
// citext. With row security off, a policy that would hide rows gives an error instead. A wanted value that cannot
// be of its column's type matches no row.
const LOOK_UP = `CREATE OR REPLACE FUNCTION ${OWN}.look_up(requests text, layouts boolean) RETURNS text LANGUAGE plpgsql ${AS_TEXT} SET row_security = off AS $$
DECLARE
  request jsonb;
  answers json[] := '{}';
  target record;
  wanted record;
  item jsonb;
  texts text[];
  one text;
  tests text;
  sorting text;
BEGIN
  FOR request IN SELECT jsonb_array_elements(requests::jsonb) LOOP
    BEGIN
      SELECT oid, relkind INTO target FROM pg_catalog.pg_class
      WHERE oid = to_regclass(format('%I.%I', request ->> 'schema', request ->> 'name'));
      IF NOT FOUND THEN RAISE 'the database has no table %', request ->> 'name'; END IF;
      tests := 'true';
      FOR wanted IN
        SELECT key, value, attgenerated, format_type(atttypid, -1) AS type, atttypid IN (20, 21, 23) AS is_integer
        FROM jsonb_each(request -> 'where')
          LEFT JOIN pg_catalog.pg_attribute ON attrelid = target.oid AND attname = key::name AND attnum > 0
      LOOP
        IF wanted.type IS NULL THEN RAISE '% has no column %', request ->> 'name', wanted.key; END IF;
        IF wanted.attgenerated <> '' THEN RAISE '% is generated, so its past values are not known', wanted.key; END IF;
        texts := '{}';
        FOR item IN SELECT v FROM jsonb_array_elements(wanted.value) v WHERE v <> 'null' LOOP
          BEGIN
            IF wanted.is_integer THEN item := trim_scale((item #>> '{}')::numeric); END IF;
            EXECUTE format('SELECT quote_literal(v) FROM jsonb_to_record($1) r(v %s)', wanted.type)
              INTO one USING jsonb_build_object('v', item);
            texts := texts || format('%s::%s', one, CASE wanted.type WHEN 'json' THEN 'jsonb' ELSE wanted.type END);
          EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN NULL;
          END;
        END LOOP;
        tests := format('%s AND (t.%I%s IN (%s) OR t.%2$I IS NULL AND %5$L)', tests, wanted.key,
          CASE wanted.type WHEN 'json' THEN '::jsonb' END, coalesce(nullif(array_to_string(texts, ', '), ''), 'NULL'),
          wanted.value @> 'null');
      END LOOP;
      SELECT ' ORDER BY ' || string_agg(format('t.%I', attname), ', ' ORDER BY array_position(indkey::int2[], attnum))
      INTO sorting FROM pg_catalog.pg_index JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
      WHERE indrelid = target.oid AND indisprimary;
      EXECUTE format('SELECT ARRAY(SELECT ROW(t.*)::text FROM (SELECT * FROM %s %s t WHERE %s LIMIT ${MAX_ROWS + 1}) t%s)',
        CASE target.relkind WHEN 'r' THEN 'ONLY' END, target.oid::regclass, tests, sorting) INTO texts;
      IF cardinality(texts) > ${MAX_ROWS} THEN RAISE '${TOO_MANY_ROWS}'; END IF;
      answers := answers || json_build_object('rows', texts, 'stamp', ${stampOf("target.oid")},
        'layout', CASE WHEN layouts THEN ${OWN}.layout(target.oid) END);
    EXCEPTION WHEN raise_exception OR syntax_error_or_access_rule_violation THEN
      answers := answers || json_build_object('error', SQLERRM);
    END;
  END LOOP;
  RETURN to_json(answers);
END $$;`;

const ONCE = [
  `CREATE OR REPLACE FUNCTION ${OWN}.claim(wanted text) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER ${FIXED_PATH} AS $$
BEGIN
  INSERT INTO ${OWN}.used (token) VALUES (sha256(convert_to(wanted, 'UTF8'))) ON CONFLICT DO NOTHING;
  RETURN FOUND;
END $$;`,
  `CREATE OR REPLACE FUNCTION ${OWN}.is_used(wanted text) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER ${FIXED_PATH} AS $$
BEGIN
  RETURN EXISTS (SELECT FROM ${OWN}.used WHERE token = sha256(convert_to(wanted, 'UTF8')));
END $$;`,
];

/** They can be run again, to bring the functions up to date. */
export const GATE_OBJECTS = [
  `CREATE SCHEMA IF NOT EXISTS ${OWN};`,
  `CREATE TABLE IF NOT EXISTS ${OWN}.used (token bytea PRIMARY KEY, at timestamptz NOT NULL DEFAULT now()); -- Approvals that have committed.`,
  `CREATE TABLE IF NOT EXISTS ${OWN}.images (); -- A role with SELECT on this is sent the images of tables that it cannot read.`,
  `CREATE TABLE IF NOT EXISTS ${OWN}.sources (name text PRIMARY KEY, tables regclass[] NOT NULL);`,
  `GRANT SELECT ON ${OWN}.sources TO PUBLIC;`,
  SEND_IMAGE,
  GUARD,
  LAYOUT,
  SETTLE,
  LOOK_UP,
  ...ONCE,
  `GRANT USAGE ON SCHEMA ${OWN} TO PUBLIC;`,
  `GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA ${OWN} TO PUBLIC;`,
];

/** The trigger of a partitioned table is on all its partitions, those to come too. `table` is quoted. */
export function gateTriggerSql(table: string, name = `_${OWN}`): string[] {
  return [
    `CREATE TRIGGER ${name} AFTER INSERT OR UPDATE OR DELETE ON ${table} FOR EACH ROW
  WHEN (${IS_GATED}) EXECUTE FUNCTION ${IMAGE_FUNCTION}();`,
    `ALTER TABLE ${table} ENABLE ALWAYS TRIGGER ${name};`,
  ];
}
