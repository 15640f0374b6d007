// The SQL that takes a database from what its catalog shows to watched, or back.
import { type Catalog, obstacleOf, type Relation, sqlName, usesTriggers } from "./catalog.js";
import { CATALOG_PREFIX, ownName, quoteName, slotName } from "./names.js";
import type { Watch } from "./settings.js";
import { type Access, grantSql, ownGrantSql, recordSql, revokeSql } from "./setup-grants.js";
import { commentSql, eventTriggerSql, guardSql, logSql, logUpgradeSql, pauseGuardSql, schemaSql } from "./setup-sql.js";
import { sealFunctionSql, unwatchSql, watchSql } from "./setup-table.js";
import { createSlotSql, dropSlotSql } from "./slot.js";

/** One transaction. Each table has its own, so that set-up never holds locks on two. */
export interface Step {
  title: string;
  statements: string[];
  /** A slot's step needs the REPLICATION attribute, and runs outside a transaction. */
  slot?: string;
  /** The oid of the table or partition that it is about. */
  relation?: number;
}

export interface Facts {
  catalog: Catalog;
  access: Access;
  hasSlot: boolean;
}

export function planSetUp(watch: Watch, facts: Facts): Step[] {
  const { catalog, access, hasSlot } = facts;
  const own = ownName(watch);
  const { has } = catalog;
  const wal = watch.mode === "wal";
  const { monitor } = access;
  const grant = (name: string, ...privileges: string[]): string[] => ownGrantSql(own, access, name, privileges);
  const needsLog =
    !wal ||
    [...catalog.tables.values()].some(
      ({ selected, relations }) => selected && relations.some((relation) => usesTriggers(catalog, watch, relation)),
    );
  const hasPublication = has.publication && !has.allTables;

  const steps = [
    step(watch, "Writewatch's own objects", [
      ...(has.schema && has.grants ? [] : [...schemaSql(own), sealFunctionSql(watch)]),
      ...(has.grants ? [] : access.granted.map((each) => recordSql(own, each))),
      ...(wal ? publicationSql(own, catalog) : []),
      ...(needsLog && !has.log ? logSql(own) : []),
      ...(needsLog && has.logSequence ? logUpgradeSql(own) : []),
      ...(needsLog && wal && !has.publishedLog ? [`ALTER PUBLICATION ${own} ADD TABLE ${own}.log;`] : []),
      ...(watch.comments ? [commentSql(watch)] : []),
      // The comment trigger emits as this role. If it may not, set-up must fail here, and not the application's writes.
      ...(watch.comments && wal ? [`SELECT pg_logical_emit_message(true, '${CATALOG_PREFIX}', '');`] : []),
      ...(monitor?.schemas.includes(own) === false
        ? [`GRANT USAGE ON SCHEMA ${own} TO ${quoteName(monitor.role)};`]
        : []),
      ...grant("tables", "SELECT"),
      ...grant("grants", "SELECT"),
      ...(needsLog ? grant("log", "SELECT", "INSERT", "DELETE") : []),
      ...(wal ? [] : grant("log_state", "SELECT", "UPDATE")),
    ]),
  ];
  for (const { selected, root, relations } of catalog.tables.values()) {
    for (const relation of relations) {
      if (!selected || obstacleOf(relation)) steps.push(unwatch(watch, facts, relation));
      else {
        const grants = relation === root ? grantSql(own, access, root) : [];
        const statements = [...watchSql(watch, catalog, access.peers, relation), ...grants];
        steps.push(step(watch, `Watch ${sqlName(relation)}`, statements, relation));
      }
    }
  }
  // Nobody migrates a canary's scratch database.
  if (wal && !watch.canary) {
    steps.push(
      step(watch, "Keep later migrations from failing the application's updates", [
        ...(has.guard ? [] : guardSql(own, catalog.serverVersion)),
        ...grant("guard", "EXECUTE"),
        ...(access.superuser && !has.eventTrigger ? eventTriggerSql(own) : []),
      ]),
    );
  }

  const slot = slotName(watch, catalog.databaseOid);
  // A slot that is older than its publication cannot be read.
  if (wal && hasSlot && !hasPublication) steps.push(dropSlot(slot));
  if (wal && !(hasSlot && hasPublication))
    steps.push({ title: "Make the slot", statements: [createSlotSql(slot, catalog.serverVersion)], slot });
  if (!wal && has.publication) {
    const statements = [`DROP FUNCTION IF EXISTS ${own}.after_ddl, ${own}.guard CASCADE;`, `DROP PUBLICATION ${own};`];
    steps.push(step(watch, "Stop WAL capture", statements));
  }
  if (!wal && hasSlot) steps.push(dropSlot(slot));
  if (!needsLog && has.log)
    steps.push(step(watch, "Stop trigger capture", [`DROP TABLE ${own}.log, ${own}.log_state;`]));
  return steps.filter(({ statements }) => statements.length > 0);
}

function publicationSql(own: string, { has, serverVersion }: Catalog): string[] {
  // From Postgres 18, updates fail where the identity has a generated column that is not published.
  const generated = serverVersion >= 180_000 ? ", publish_generated_columns = stored" : "";
  const options = `(publish = 'insert, update, delete, truncate'${generated})`;
  const create = `CREATE PUBLICATION ${own} WITH ${options};`;
  if (has.allTables) return [`DROP PUBLICATION ${own};`, create];
  if (!has.publication) return [create];
  return has.wholePublication ? [] : [`ALTER PUBLICATION ${own} SET ${options};`];
}

export function planRemoval(watch: Watch, facts: Facts): Step[] {
  const { catalog, access, hasSlot } = facts;
  const own = ownName(watch);
  const steps: Step[] = [
    ...[...catalog.tables.values()].flatMap(({ relations }) => relations.map((each) => unwatch(watch, facts, each))),
    step(watch, "Writewatch's own objects", [
      ...(catalog.has.publication ? [`DROP PUBLICATION ${own};`] : []),
      ...(catalog.has.schema || catalog.has.log ? [`DROP SCHEMA ${own} CASCADE;`] : []),
    ]),
    // Last, since a running monitor makes its slot again for as long as the publication is there.
    ...(hasSlot ? [dropSlot(slotName(watch, catalog.databaseOid))] : []),
  ];
  // First, since the grants of the first release are known only while its notes are there.
  return [step(watch, "Take back the grants", revokeSql(access)), ...steps].filter(
    ({ statements }) => statements.length > 0,
  );
}

function unwatch(watch: Watch, { access }: Facts, relation: Relation): Step {
  return step(watch, `Stop watching ${sqlName(relation)}`, unwatchSql(watch, access.peers, relation), relation);
}

/**
 * The application's queries queue behind a wait for a strong lock, so that wait is short. The weak lock before it
 * holds up none of them, and waits long enough for autovacuum to give way.
 */
export function step(watch: Watch, title: string, statements: string[], relation?: Relation): Step {
  if (statements.length === 0) return { title, statements };
  const weakLock = relation
    ? ["SET LOCAL lock_timeout = '5s';", `LOCK TABLE ONLY ${sqlName(relation)} IN SHARE UPDATE EXCLUSIVE MODE;`]
    : [];
  return {
    title,
    relation: relation?.oid,
    statements: [pauseGuardSql(ownName(watch)), ...weakLock, "SET LOCAL lock_timeout = '100ms';", ...statements],
  };
}

function dropSlot(slot: string): Step {
  return { title: "Drop the slot", statements: [dropSlotSql(slot)], slot };
}
