// What set-up grants the monitor's role on the application's tables, and takes back on removal.
import type { Sql } from "../store/db.js";
import { type Catalog, type Relation, sqlName } from "./catalog.js";
import { quoteName, quoteText } from "./names.js";

/** SELECT on a relation, or USAGE of a schema. */
interface Grant {
  grantee: string;
  /** Quoted, with its schema. */
  relation: string | null;
  schema: string | null;
}

/** Another source in the same database. */
export interface Peer {
  name: string;
  keepsGrants: boolean;
  /** The roles that may use its schema. */
  users: string[];
}

export interface Access {
  /** The monitor's role, where that is not the one that runs the SQL, and what it can read already. */
  monitor?: {
    role: string;
    relations: number[];
    schemas: string[];
    /** Its privileges on Writewatch's own objects, as `privilege name`. */
    own: string[];
  };
  granted: Grant[];
  peers: Peer[];
  /** An event trigger runs with its maker's rights, so nobody else may own what it runs. */
  superuser: boolean;
}

const RELATION_NAME = "format('%s.%I', relnamespace::regnamespace, relname)";

/**
 * The first release kept no record. Its grants are known by a role that has no other right in the database:
 * one that has may have had these too, and may be the application's.
 */
const unrecordedGrants = (own: string): string => `
  WITH held AS (
    SELECT a.grantee, c.oid, relnamespace, ${RELATION_NAME} AS relation, privilege_type = 'SELECT' AS reads
    FROM pg_class c, aclexplode(relacl) a WHERE c.oid IN (SELECT relation::oid FROM ${own}.tables)
  ), dedicated AS (
    SELECT * FROM held
    WHERE grantee IN (SELECT a.grantee FROM pg_namespace, aclexplode(nspacl) a WHERE nspname = '${own}' AND a.grantee <> nspowner)
      AND grantee NOT IN (SELECT grantee FROM held WHERE NOT reads)
      AND grantee NOT IN (SELECT refobjid FROM pg_shdepend
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND NOT (deptype = 'a' AND (classid = 'pg_namespace'::regclass OR classid = 'pg_class'::regclass AND (
          objid IN (SELECT oid FROM held) OR objid IN (
            SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname ~ '^writewatch_'))))))
  SELECT pg_get_userbyid(grantee)::text AS grantee, relation, NULL AS schema FROM dedicated
  UNION SELECT pg_get_userbyid(grantee), NULL, nspname::text FROM dedicated JOIN pg_namespace n ON n.oid = relnamespace`;

const recordedGrants = (own: string): string => `
  SELECT DISTINCT grantee::text, CASE WHEN c.oid IS NOT NULL THEN ${RELATION_NAME} END AS relation, nspname::text AS schema
  FROM ${own}.grants g JOIN pg_roles ON rolname = grantee LEFT JOIN pg_class c ON c.oid = g.relation
    LEFT JOIN pg_namespace n ON n.oid = g.schema_oid OR nspname = g.schema
  WHERE c.oid IS NOT NULL OR n.oid IS NOT NULL`;

export async function readAccess(owner: Sql, own: string, { has }: Catalog, role?: string): Promise<Access> {
  const [monitor] = role
    ? await owner.query<NonNullable<Access["monitor"]>>(
        `SELECT $1::text AS role,
           (SELECT coalesce(json_agg(oid::int8), '[]') FROM pg_class
            WHERE relkind IN ('r', 'p') AND has_table_privilege($1::name, oid, 'SELECT')) AS relations,
           (SELECT coalesce(json_agg(nspname), '[]') FROM pg_namespace
            WHERE has_schema_privilege($1::name, oid, 'USAGE')) AS schemas,
           (SELECT coalesce(json_agg(held), '[]') FROM pg_namespace n, LATERAL (
              SELECT privilege || ' ' || relname FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
              WHERE relnamespace = n.oid AND relkind = 'r' AND has_table_privilege($1::name, oid, privilege)
                AND (relname <> 'log_state' OR $3) -- It is made again with the log.
              UNION SELECT 'EXECUTE ' || proname FROM pg_proc
              WHERE pronamespace = n.oid AND has_function_privilege($1::name, oid, 'EXECUTE')) privileges(held)
            WHERE nspname = $2) AS own`,
        [role, own, has.log],
      )
    : [];
  const granted = has.schema ? await owner.query<Grant>((has.grants ? recordedGrants : unrecordedGrants)(own)) : [];
  const peers = await owner.query<Peer>(
    `SELECT nspname::text AS name, EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'grants') AS "keepsGrants",
       (SELECT coalesce(json_agg(pg_get_userbyid(grantee)), '[]') FROM aclexplode(nspacl)) AS users
     FROM pg_namespace n JOIN pg_class c ON relnamespace = n.oid AND relname = 'tables'
     WHERE nspname ~ '^writewatch_\\w+$' AND nspname <> $1 AND has_table_privilege(c.oid, 'UPDATE')`,
    [own],
  );
  const [rights] = await owner.query<{ superuser: boolean }>(
    `SELECT bool_and(rolsuper) AS superuser FROM pg_roles
     WHERE rolname = current_user OR oid = (SELECT nspowner FROM pg_namespace WHERE nspname = $1)`,
    [own],
  );
  return { monitor, granted, peers, superuser: rights?.superuser ?? false };
}

const privilegeOf = ({ relation, schema }: Grant): string =>
  relation ? `SELECT ON ${relation}` : `USAGE ON SCHEMA ${quoteName(schema as string)}`;

export function recordSql(own: string, { grantee, relation, schema }: Grant): string {
  const [columns, values] = relation
    ? ["relation", quoteText(relation)]
    : ["schema, schema_oid", `${quoteText(schema as string)}, ${quoteText(quoteName(schema as string))}::regnamespace`];
  return `INSERT INTO ${own}.grants (grantee, ${columns}) VALUES (${quoteText(grantee)}, ${values});`;
}

/** Lets the monitor use one of Writewatch's own tables or functions. */
export function ownGrantSql(own: string, { monitor }: Access, name: string, privileges: string[]): string[] {
  if (!monitor || privileges.every((privilege) => monitor.own.includes(`${privilege} ${name}`))) return [];
  const object = privileges.includes("EXECUTE") ? `FUNCTION ${own}.${name}()` : `${own}.${name}`;
  return [`GRANT ${privileges.join(", ")} ON ${object} TO ${quoteName(monitor.role)};`];
}

/** Lets rules look up a table's rows. What the role can do already is not granted, and so not taken back. */
export function grantSql(own: string, { monitor }: Access, root: Relation): string[] {
  if (!monitor) return [];
  const grantee = monitor.role;
  const lacking: Grant[] = [
    ...(monitor.schemas.includes(root.schema) ? [] : [{ grantee, relation: null, schema: root.schema }]),
    ...(monitor.relations.includes(root.oid) ? [] : [{ grantee, relation: sqlName(root), schema: null }]),
  ];
  return lacking.flatMap((grant) => [`GRANT ${privilegeOf(grant)} TO ${quoteName(grantee)};`, recordSql(own, grant)]);
}

/** Where another source has the same role, the grant passes to that one. */
export function revokeSql({ granted, peers }: Access): string[] {
  return granted.flatMap((grant) => {
    const heir = peers.find(({ users }) => users.includes(grant.grantee));
    if (heir) return heir.keepsGrants ? [recordSql(heir.name, grant)] : [];
    return [`REVOKE ${privilegeOf(grant)} FROM ${quoteName(grant.grantee)};`];
  });
}
