// The SQL that takes a database from what its catalog shows to watched, or back.
import { type Catalog, faultOf, obstacleOf, type Relation, sqlName } from "./catalog.js";
import { ownName, quoteName, quoteText, slotName, triggerNames } from "./names.js";
import type { Watch } from "./settings.js";
import { commentSql, logSql, schemaSql } from "./setup-sql.js";
import { createSlotSql, dropSlotSql } from "./slot.js";

/** One transaction. Each table has its own, so that set-up never holds locks on two. */
export interface Step {
  title: string;
  statements: string[];
  /** A slot's step needs the REPLICATION attribute, and runs outside a transaction. */
  slot?: string;
}

/** `grantee` is the monitor's role, where that is not the one that runs the SQL. */
export function planSetUp(watch: Watch, catalog: Catalog, hasSlot: boolean, grantee?: string): Step[] {
  const own = ownName(watch);
  const { has } = catalog;
  const wal = watch.mode === "wal";
  const grant = (what: string): string[] => (grantee ? [`GRANT ${what} TO ${quoteName(grantee)};`] : []);
  const selected = [...catalog.tables.values()].filter((table) => table.selected);

  // From Postgres 18, updates fail where the identity has a generated column that is not published.
  const generated = catalog.serverVersion >= 180_000 ? " WITH (publish_generated_columns = stored)" : "";
  const shared = [
    ...(has.schema ? [] : schemaSql(own)),
    ...(wal && !has.publication ? [`CREATE PUBLICATION ${own}${generated};`] : []),
    ...(wal && has.publication && !has.wholePublication
      ? [`ALTER PUBLICATION ${own} SET (publish = 'insert, update, delete, truncate');`]
      : []),
    ...(wal || has.log ? [] : logSql(own)),
    ...(watch.comments ? [commentSql(watch)] : []),
    ...grant(`USAGE ON SCHEMA ${own}`),
    ...grant(`SELECT ON ${own}.tables`),
    ...(wal ? [] : [...grant(`SELECT, INSERT, DELETE ON ${own}.log`), ...grant(`SELECT, UPDATE ON ${own}.log_state`)]),
  ];
  const steps: Step[] = [{ title: "Writewatch's own objects", statements: shared }];

  for (const table of catalog.tables.values()) {
    for (const relation of table.relations) {
      const wanted = table.selected && !obstacleOf(catalog, watch, relation);
      const statements = wanted ? watchSql(watch, catalog, relation) : unwatchSql(watch, relation);
      steps.push({ title: `${wanted ? "Watch" : "Stop watching"} ${sqlName(relation)}`, statements });
    }
  }
  const schemas = new Set(selected.map(({ root }) => root.schema));
  steps.push({
    title: "Let rules look rows up",
    statements: [
      ...[...schemas].flatMap((schema) => grant(`USAGE ON SCHEMA ${quoteName(schema)}`)),
      ...selected.flatMap(({ root }) => grant(`SELECT ON ${sqlName(root)}`)),
    ],
  });

  const slot = slotName(watch, catalog.databaseOid);
  // A slot that is older than its publication cannot be read.
  if (wal && hasSlot && !has.publication) steps.push(dropSlot(slot));
  if (wal && !(hasSlot && has.publication))
    steps.push({ title: "Make the slot", statements: [createSlotSql(slot)], slot });
  if (!wal && has.publication) steps.push({ title: "Stop WAL capture", statements: [`DROP PUBLICATION ${own};`] });
  if (!wal && hasSlot) steps.push(dropSlot(slot));
  if (wal && has.log)
    steps.push({ title: "Stop trigger capture", statements: [`DROP TABLE ${own}.log, ${own}.log_state;`] });
  return steps.filter(({ statements }) => statements.length > 0);
}

export function planRemoval(watch: Watch, catalog: Catalog, hasSlot: boolean): Step[] {
  const own = ownName(watch);
  const relations = [...catalog.tables.values()].flatMap((table) => table.relations);
  const steps: Step[] = [
    ...relations.map((each) => ({ title: `Stop watching ${sqlName(each)}`, statements: unwatchSql(watch, each) })),
    {
      title: "Writewatch's own objects",
      statements: [
        ...(catalog.has.publication ? [`DROP PUBLICATION ${own};`] : []),
        ...(catalog.has.schema ? [`DROP SCHEMA ${own} CASCADE;`] : []),
      ],
    },
    // Last, since a running monitor makes its slot again for as long as the publication is there.
    ...(hasSlot ? [dropSlot(slotName(watch, catalog.databaseOid))] : []),
  ];
  return steps.filter(({ statements }) => statements.length > 0);
}

function dropSlot(slot: string): Step {
  return { title: "Drop the slot", statements: [dropSlotSql(slot)], slot };
}

/** Partitions are published one by one, so that a new one with no identity cannot fail the application's updates. */
function watchSql(watch: Watch, catalog: Catalog, relation: Relation): string[] {
  const own = ownName(watch);
  const table = sqlName(relation);
  const names = triggerNames(watch);
  const holdsRows = relation.kind === "r";
  const triggers = new Map<string, string>();
  if (watch.comments) {
    const events = "INSERT OR UPDATE OR DELETE OR TRUNCATE";
    triggers.set(names.comment, `BEFORE ${events} ON ${table} EXECUTE FUNCTION ${own}.read_comment()`);
  }
  if (holdsRows && watch.mode === "triggers") {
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
  if (holdsRows && watch.mode === "wal") {
    // The identity comes first, since updates to a published table fail without one. Its lock also waits for
    // writers that began before the table was published.
    if (relation.identity !== "FULL" || relation.published !== "whole") {
      statements.push(`ALTER TABLE ONLY ${table} REPLICA IDENTITY FULL;`);
    }
    if (relation.published === "part") statements.push(`ALTER PUBLICATION ${own} DROP TABLE ONLY ${table};`);
    if (relation.published !== "whole") statements.push(`ALTER PUBLICATION ${own} ADD TABLE ONLY ${table};`);
  }
  if (faultOf(catalog, watch, relation)) {
    statements.push(
      `INSERT INTO ${own}.tables (relation, identity) VALUES (${quoteText(table)}, ${quoteText(relation.identity)})
  ON CONFLICT (relation) DO UPDATE SET since = DEFAULT;`,
    );
  }
  return statements;
}

function unwatchSql(watch: Watch, relation: Relation): string[] {
  const own = ownName(watch);
  const table = sqlName(relation);
  const { noted } = relation;
  const statements = Object.keys(relation.triggers).map((name) => `DROP TRIGGER ${name} ON ${table};`);
  if (relation.published) statements.push(`ALTER PUBLICATION ${own} DROP TABLE ONLY ${table};`);
  // Another publication may have come to rely on the full identity.
  if (noted && relation.identity === "FULL" && noted.identity !== "FULL" && !relation.publishedByOthers) {
    statements.push(`ALTER TABLE ONLY ${table} REPLICA IDENTITY ${noted.identity};`);
  }
  if (noted) statements.push(`DELETE FROM ${own}.tables WHERE relation = ${quoteText(table)}::regclass;`);
  return statements;
}
