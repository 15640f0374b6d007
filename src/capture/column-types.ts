// Reads from a watched database's catalog what the judge needs to compare values as that database does.

import { groupBy } from "../lib/group.js";
import type { ColumnType } from "../model/column-type.js";
import type { Sql } from "../store/db.js";

interface Attribute {
  relation: number;
  name: string;
  type: number;
  typmod: number;
  collation: number;
}

interface CatalogType {
  oid: number;
  name: string;
  /** What a domain is over, an array is of, a range is between, or a multirange is made of. */
  inner: number | null;
  kind: "domain" | "array" | "range" | "multirange" | null;
  typmod: number;
  /** Of a range's bounds. */
  collation: number | null;
  /** A range that sorts or normalises its bounds in a way of its own. */
  custom: boolean | null;
  labels: string[] | null;
}

interface Locale {
  provider: string;
  name: string;
  deterministic: boolean;
}

interface Facts {
  attributes: Attribute[];
  types: CatalogType[];
  collations: Record<number, Locale>;
  database: Locale & { ctype: string; encoding: string };
  moneyScale: number;
}

// Columns that only some versions have are read through to_json.
const FACTS = `
  WITH RECURSIVE attributes AS (
    SELECT attrelid::int8 AS relation, attname::text AS name, atttypid::int8 AS type, atttypmod AS typmod,
      attcollation::int8 AS collation
    FROM pg_attribute WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum
  ), ranges AS (
    SELECT r.*, (to_json(r) ->> 'rngmultitypid')::oid AS multirange FROM pg_range r
  ), links AS (
    SELECT oid, typbasetype AS inner_oid, 'domain' AS kind FROM pg_type WHERE typtype = 'd'
    UNION ALL SELECT typarray, oid, 'array' FROM pg_type WHERE typarray <> 0
    UNION ALL SELECT rngtypid, rngsubtype, 'range' FROM ranges
    UNION ALL SELECT multirange, rngtypid, 'multirange' FROM ranges WHERE multirange IS NOT NULL
  ), used(oid) AS (
    SELECT type::oid FROM attributes UNION SELECT inner_oid FROM used JOIN links USING (oid)
  ), types AS (
    SELECT t.oid::int8, inner_oid::int8 AS inner, kind, typtypmod AS typmod, rngcollation::int8 AS collation,
      CASE WHEN nspname = 'pg_catalog' OR EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = t.oid AND deptype = 'e'
      ) THEN typname::text ELSE nspname || '.' || typname END AS name,
      nspname <> 'pg_catalog' AND (rngcanonical::oid <> 0 OR NOT opcdefault) AS custom,
      CASE typtype WHEN 'e' THEN ARRAY(
        SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder) END AS labels
    FROM used JOIN pg_type t USING (oid) LEFT JOIN links USING (oid) JOIN pg_namespace n ON n.oid = typnamespace
      LEFT JOIN ranges ON rngtypid = t.oid LEFT JOIN pg_opclass o ON o.oid = rngsubopc
  )
  SELECT (SELECT coalesce(json_agg(a), '[]') FROM attributes a) AS attributes,
    (SELECT coalesce(json_agg(t), '[]') FROM types t) AS types,
    (SELECT coalesce(json_object_agg(oid, json_build_object('provider', collprovider, 'deterministic', collisdeterministic,
       'name', CASE collprovider WHEN 'c' THEN collcollate::text ELSE collname::text END)), '{}')
     FROM pg_collation
     WHERE oid::int8 IN (SELECT a.collation FROM attributes a UNION SELECT t.collation FROM types t)) AS collations,
    json_build_object('provider', coalesce(d ->> 'datlocprovider', 'c'), 'deterministic', true,
      'name', coalesce(d ->> 'datlocale', d ->> 'daticulocale', d ->> 'datcollate'),
      'ctype', coalesce(d ->> 'datlocale', d ->> 'daticulocale', d ->> 'datctype'),
      'encoding', current_setting('server_encoding')) AS database,
    scale(1::money::numeric) AS "moneyScale"
  FROM (SELECT to_json(b) AS d FROM pg_database b WHERE datname = current_database()) own`;

/** By relation, then by column. A relation that does not exist is left out. */
export async function readColumnTypes(
  sql: Sql,
  relationOids: number[],
): Promise<Map<number, Record<string, ColumnType>>> {
  const [facts] = (await sql.query<Facts>(FACTS, [relationOids])) as [Facts];
  const types = new Map(facts.types.map((type) => [type.oid, type]));
  const describe = (oid: number, typmod: number, collation: number): ColumnType => {
    const type = types.get(oid) as CatalogType;
    const { name, inner, kind, labels } = type;
    if (inner === null || type.custom) {
      return { name, ...(labels && { labels }), ...modifiers(name, typmod, facts), ...sorting(name, collation, facts) };
    }
    if (kind === "range") return { name, bounds: describe(inner, -1, type.collation ?? 0) };
    const described = describe(inner, typmod === -1 ? type.typmod : typmod, collation);
    if (kind === "multirange") return { ...described, name, multirange: true };
    // An array of a domain over an array is a list of texts, not a list of lists.
    if (kind === "array") return described.array ? { name, array: true } : { ...described, array: true };
    return described;
  };
  return new Map(
    [...groupBy(facts.attributes, ({ relation }) => relation)].map(([relation, columns]) => [
      relation,
      Object.fromEntries(columns.map(({ name, type, typmod, collation }) => [name, describe(type, typmod, collation)])),
    ]),
  );
}

/** The size of a varlena's header, which Postgres adds to some modifiers. */
const HEADER = 4;
const FULL_PRECISION = 0xffff;
/** The bit of each field in an interval's modifier, smallest first. */
const INTERVAL_FIELDS = Object.entries({ second: 12, minute: 11, hour: 10, day: 3, month: 1, year: 2 });

function modifiers(name: string, typmod: number, { moneyScale }: Facts): Partial<ColumnType> {
  if (name === "money") return { scale: moneyScale };
  if (typmod < 0) return {};
  if (name === "bpchar" || name === "varchar") return { length: typmod - HEADER };
  if (name === "bit" || name === "varbit") return { length: typmod };
  // Eleven bits, with a sign.
  if (name === "numeric") return { scale: (((typmod - HEADER) & 0x7ff) ^ 1024) - 1024 };
  if (/^time(stamp)?(tz)?$/.test(name)) return { scale: typmod };
  if (name !== "interval") return {};
  const [unit] = INTERVAL_FIELDS.find(([, bit]) => (typmod >> 16) & (1 << bit)) ?? [];
  const scale = typmod & FULL_PRECISION;
  return { ...(unit !== "second" && { unit }), ...(scale !== FULL_PRECISION && { scale }) };
}

const PLAIN_LOCALE = /^(C|POSIX)$/;
const CODE_POINT_LOCALE = /^(C|POSIX|C\.utf-?8)$/i;
const CODE_POINT_ENCODINGS = ["UTF8", "LATIN1", "SQL_ASCII"];

function sorting(type: string, collation: number, { collations, database }: Facts): Partial<ColumnType> {
  const own = collations[collation];
  if (!own) return {};
  const { provider, name, deterministic } = own.provider === "d" ? database : own;
  const byBytes = provider === "b" || (provider === "c" && CODE_POINT_LOCALE.test(name));
  return {
    ...(!(byBytes && CODE_POINT_ENCODINGS.includes(database.encoding)) && { collation: name }),
    ...(!deterministic && { nondeterministic: true }),
    ...(type === "citext" && !PLAIN_LOCALE.test(database.ctype) && { locale: database.ctype }),
  };
}
