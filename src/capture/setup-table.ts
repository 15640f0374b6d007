// The SQL that starts or stops the watching of one table or partition.
import { type Catalog, faultOf, type Relation, sqlName, usesTriggers } from "./catalog.js";
import { sealSql } from "./catalog-sql.js";
import { CATALOG_PREFIX, ownName, quoteName, quoteText, triggerNames } from "./names.js";
import type { Watch } from "./settings.js";
import type { Peer } from "./setup-grants.js";

/** What Postgres raises when a publication and a replica identity do not go together. */
const REFUSED = "invalid_column_reference OR object_not_in_prerequisite_state";

/** EXPLAIN makes the checks of a real UPDATE and DELETE, and neither reads a row nor fires a trigger. */
function proofOf(relation: Relation): string {
  const table = `ONLY ${sqlName(relation)}`;
  const updates = relation.columns.slice(0, 1).map(({ name }) => `UPDATE ${table} SET ${quoteName(name)} = DEFAULT`);
  return [...updates, `DELETE FROM ${table}`]
    .map(
      (statement) =>
        `  BEGIN EXECUTE ${quoteText(`EXPLAIN ${statement} WHERE false`)};\n` +
        `  EXCEPTION WHEN ${REFUSED} THEN RAISE; WHEN OTHERS THEN NULL; END;`,
    )
    .join("\n");
}

function block(body: string): string {
  let tag = "$ww$";
  while (body.includes(tag)) tag = `$w${tag.slice(1)}`;
  return `DO ${tag} BEGIN\n${body}\nEND ${tag};`;
}

/** Partitions are published one by one, so that a new one with no identity cannot fail the application's updates. */
export function watchSql(watch: Watch, catalog: Catalog, peers: Peer[], relation: Relation): string[] {
  const own = ownName(watch);
  const table = sqlName(relation);
  const byTriggers = usesTriggers(catalog, watch, relation);
  const statements = triggersSql(watch, relation, byTriggers);
  if (byTriggers) statements.push(...unpublishSql(own, peers, relation));
  else if (relation.kind === "r" && (relation.identity !== "FULL" || relation.published !== "whole")) {
    // The identity comes first, since updates to a published table fail without one. Its lock also waits for
    // writers that began before the table was published.
    statements.push(`ALTER TABLE ONLY ${table} REPLICA IDENTITY FULL;`);
    if (relation.published === "part") statements.push(`ALTER PUBLICATION ${own} DROP TABLE ONLY ${table};`);
    if (relation.published !== "whole") statements.push(`ALTER PUBLICATION ${own} ADD TABLE ONLY ${table};`);
    statements.push(
      `-- Fails, and undoes the above, if Postgres would refuse the application's writes.\n${block(proofOf(relation))}`,
    );
  }

  const { noted } = relation;
  const name = catalog.byOid.get(relation.oid)?.name as string;
  const renamed = (noted?.name ?? name) !== name;
  const afresh = statements.length > 0 || renamed || faultOf(catalog, watch, relation) !== undefined;
  const row = `relation = ${quoteText(table)}::regclass`;
  if (!afresh) return noted?.name ? [] : [`UPDATE ${own}.tables SET name = ${quoteText(name)} WHERE ${row};`];

  const identity = byTriggers ? "FULL" : relation.identity === "FULL" ? (noted?.identity ?? "FULL") : relation.identity;
  const index = identity.startsWith("USING INDEX ")
    ? `to_regclass(${quoteText(identity.replace("USING INDEX ", () => `${quoteName(relation.schema)}.`))})`
    : "NULL";
  return [
    ...statements,
    ...(noted ? [`DELETE FROM ${own}.tables WHERE ${row};`] : []),
    `INSERT INTO ${own}.tables (relation, name, identity, identity_index, seal)
  SELECT oid, ${quoteText(name)}, ${quoteText(identity)}, ${index}, ${own}.seal(oid) FROM pg_class WHERE oid = ${quoteText(table)}::regclass
  ON CONFLICT DO NOTHING;`,
    // The WAL describes anew only a table that was itself altered, not its partitions, nor a table behind the log.
    ...(watch.mode === "wal" && (renamed || byTriggers)
      ? [`SELECT pg_logical_emit_message(true, '${CATALOG_PREFIX}', '');`]
      : []),
  ];
}

export const sealFunctionSql = (watch: Watch): string =>
  `CREATE OR REPLACE FUNCTION ${ownName(watch)}.seal(oid) RETURNS text LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  SELECT ${sealSql(watch)}
  FROM pg_class c WHERE oid = $1 $$;`;

function triggersSql(watch: Watch, relation: Relation, byTriggers: boolean): string[] {
  const own = ownName(watch);
  const table = sqlName(relation);
  const names = triggerNames(watch);
  const triggers = new Map<string, string>();
  if (watch.comments) {
    const events = "INSERT OR UPDATE OR DELETE OR TRUNCATE";
    triggers.set(names.comment, `BEFORE ${events} ON ${table} EXECUTE FUNCTION ${own}.read_comment()`);
  }
  if (byTriggers) {
    const capture = `EXECUTE FUNCTION ${own}.capture()`;
    triggers.set(names.rows, `AFTER INSERT OR UPDATE OR DELETE ON ${table} FOR EACH ROW ${capture}`);
    triggers.set(names.truncate, `AFTER TRUNCATE ON ${table} ${capture}`);
  }
  const statements = Object.keys(relation.triggers)
    .filter((name) => !triggers.has(name))
    .map((name) => `DROP TRIGGER ${name} ON ${table};`);
  for (const [name, definition] of triggers) {
    if (!(name in relation.triggers)) statements.push(`CREATE TRIGGER ${name} ${definition};`);
    if (!relation.triggers[name]) statements.push(`ALTER TABLE ONLY ${table} ENABLE ALWAYS TRIGGER ${name};`);
  }
  return statements;
}

export function unwatchSql(watch: Watch, peers: Peer[], relation: Relation): string[] {
  const own = ownName(watch);
  const table = sqlName(relation);
  return [
    ...Object.keys(relation.triggers).map((name) => `DROP TRIGGER ${name} ON ${table};`),
    ...unpublishSql(own, peers, relation),
    ...(relation.noted ? [`DELETE FROM ${own}.tables WHERE relation = ${quoteText(table)}::regclass;`] : []),
  ];
}

function unpublishSql(own: string, peers: Peer[], relation: Relation): string[] {
  const table = sqlName(relation);
  const { noted, clash, otherPublications } = relation;
  const statements = relation.published ? [`ALTER PUBLICATION ${own} DROP TABLE ONLY ${table};`] : [];
  if (!noted || noted.identity === "FULL" || relation.identity !== "FULL") return statements;

  const restore = `ALTER TABLE ONLY ${table} REPLICA IDENTITY ${noted.identity};`;
  if (clash) return [...statements, restore];
  // Another source needs the full identity, and puts the old one back in its turn.
  const heir = peers.find((peer) => otherPublications.some(({ name }) => name === peer.name));
  if (heir) {
    const row = `relation = ${quoteText(table)}::regclass`;
    return [...statements, `UPDATE ${heir.name}.tables SET identity = ${quoteText(noted.identity)} WHERE ${row};`];
  }
  if (!otherPublications.some(({ later }) => later)) return [...statements, restore];
  const unlessNeeded = block(`  ${restore}\n${proofOf(relation)}\nEXCEPTION WHEN ${REFUSED} THEN NULL;`);
  return [...statements, `-- FULL stays if a later publication cannot do without it.\n${unlessNeeded}`];
}
