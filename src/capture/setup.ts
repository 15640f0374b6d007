import { setTimeout as sleep } from "node:timers/promises";
import type { z } from "zod";
import { InputError, messageOf } from "../lib/errors.js";
import { connectPostgres, type Db, type Sql } from "../store/db.js";
import { type Catalog, missingTables, readCatalog } from "./catalog.js";
import { planGate } from "./gate-plan.js";
import { ownName, slotName } from "./names.js";
import { SourceSettings, type Watch } from "./settings.js";
import { readAccess } from "./setup-grants.js";
import { planRemoval, planSetUp, type Step } from "./setup-plan.js";
import { dropSlotSql, freeSlot, readSlot } from "./slot.js";

/** A step gives way to the application, and is tried again for this long. */
const BUSY_MS = 10_000;
const BUSY_PAUSE_MS = 300;
const LOCK_NOT_AVAILABLE = "55P03";
const OLDEST_SERVER = 140_000;
const DUPLICATE_OBJECT = "42710";

/** The connections that set-up uses: the monitor's own, and that of the tables' owner, which may be the same. */
export interface Roles {
  monitor: Db;
  owner: Db;
}

/** Sets a database up for capture, or brings its set-up up to date with its tables. */
export async function setUpSource(source: z.input<typeof SourceSettings> | SourceSettings): Promise<void> {
  const settings = SourceSettings.parse({ ...source, journal: undefined });
  const database = connectPostgres(settings.url, 1);
  await applySetUp(settings, database).finally(() => database.close());
}

export async function applySetUp(watch: Watch, database: Db): Promise<void> {
  const roles = { monitor: database, owner: database };
  await applySteps((await plan(watch, roles, false)).steps, roles);
}

/** A plan `forDba` is run later and by anyone, so it has the grants, and does not wait for the server to be ready. */
export async function plan(
  watch: Watch,
  roles: Roles,
  remove: boolean,
  forDba = false,
): Promise<{ steps: Step[]; catalog: Catalog }> {
  const catalog = await readCatalog(roles.owner, watch);
  const [own] = await roles.monitor.query<{ oid: number }>(
    "SELECT oid::int8 FROM pg_database WHERE datname = current_database()",
  );
  if (own?.oid !== catalog.databaseOid)
    throw new InputError("--owner-url leads to another database than the source's URL");
  const slot = await readSlot(roles.monitor, slotName(watch, catalog.databaseOid));
  const problem = remove
    ? undefined
    : ((await serverProblem(roles.monitor, watch, forDba)) ?? selectionProblem(catalog, watch));
  if (problem) throw new InputError(problem);
  const [monitor, owner] = await Promise.all([roleOf(roles.monitor), roleOf(roles.owner)]);
  const needsGrants = forDba ? !(await isSuperuser(roles.monitor)) : monitor !== owner;
  const access = await readAccess(roles.owner, ownName(watch), catalog, needsGrants ? monitor : undefined);
  const steps = [
    ...(remove ? planRemoval : planSetUp)(watch, { catalog, access, hasSlot: slot?.fits ?? false }),
    ...(await planGate(roles.owner, watch, catalog, watch.gate && !remove)),
  ];
  // The slot's come last, so that an owner who may not replicate gets through all the others.
  return { steps: [...steps.filter((step) => !step.slot), ...steps.filter((step) => step.slot)], catalog };
}

export async function roleOf(database: Sql): Promise<string> {
  const [row] = await database.query<{ role: string }>("SELECT current_user::text AS role");
  return row?.role as string;
}

async function isSuperuser(database: Sql): Promise<boolean> {
  return (await database.query("SELECT FROM pg_roles WHERE rolname = current_user AND rolsuper")).length > 0;
}

/** What about the server rules this mode out, with its fix. */
export async function serverProblem(database: Sql, watch: Watch, atAnyWalLevel = false): Promise<string | undefined> {
  const [server] = await database.query<{ version: number; level: string; standby: boolean; waitsFor: string }>(
    `SELECT current_setting('server_version_num')::int AS version, current_setting('wal_level') AS level,
       pg_is_in_recovery() AS standby, current_setting('synchronous_standby_names') AS "waitsFor"`,
  );
  if (!server || server.version < OLDEST_SERVER) return "the server is older than Postgres 14. Upgrade it";
  if (server.standby) return "the server is a standby. Give the source the primary's URL";
  if (watch.mode === "triggers") return undefined;
  if (server.waitsFor.includes("*")) {
    return "synchronous_standby_names has *, so the application's commits could wait for the monitor. Name the standbys there, or use `mode: triggers`";
  }
  if (server.level === "logical" || atAnyWalLevel) return undefined;
  return `wal_level is ${server.level}. Run ALTER SYSTEM SET wal_level = logical and restart Postgres, or use \`mode: triggers\``;
}

export function selectionProblem(catalog: Catalog, watch: Watch): string | undefined {
  const missing = missingTables(catalog, watch);
  if (missing.length === 0) return undefined;
  return `the database has no table ${missing.join(", ")}. In \`tables\`, write schema.table outside public, and name no partition`;
}

export async function applySteps(steps: Step[], { monitor, owner }: Roles): Promise<void> {
  for (const { title, statements, slot, relation } of steps) {
    try {
      if (slot) {
        if (statements.includes(dropSlotSql(slot))) await freeSlot(monitor, slot);
        await monitor.script(statements.join("\n"));
      } else {
        await runWhenFree(owner, statements);
      }
    } catch (cause) {
      const { code } = cause as { code?: string };
      // A table may be dropped, and a running monitor may make the slot, while set-up is under way.
      if (slot ? code === DUPLICATE_OBJECT : relation && (await isGone(owner, relation))) continue;
      throw new Error(`set-up stopped at "${title}": ${messageOf(cause)}.${adviceFor(code, slot)}`, { cause });
    }
  }
}

async function runWhenFree(owner: Db, statements: string[]): Promise<void> {
  const script = statements.filter((statement) => !(owner.embedded && statement.startsWith("SET LOCAL lock_timeout")));
  for (const endMs = Date.now() + BUSY_MS; ; await sleep(BUSY_PAUSE_MS)) {
    try {
      return await owner.transaction((tx) => tx.script(script.join("\n")));
    } catch (error) {
      if ((error as { code?: string }).code !== LOCK_NOT_AVAILABLE || Date.now() > endMs) throw error;
    }
  }
}

async function isGone(owner: Sql, oid: number): Promise<boolean> {
  const found = await owner.query("SELECT FROM pg_class WHERE oid = $1::int8::oid", [oid]).catch(() => undefined);
  return found?.length === 0;
}

function adviceFor(code: string | undefined, slot: string | undefined): string {
  if (code === "42P10" || code === "55000") return " The table is as it was. Leave it out, or use `mode: triggers`";
  if (code === LOCK_NOT_AVAILABLE) return " The table is busy. Run set-up again: it goes on from here";
  if (code !== "42501") return "";
  return slot
    ? " The source's role needs the REPLICATION attribute"
    : " Give --owner-url a role that owns the tables and has CREATE on the database";
}
