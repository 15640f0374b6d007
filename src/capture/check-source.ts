import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../lib/errors.js";
import { type Check, fail, ok, warn } from "../model/check.js";
import { connectPostgres, type Db } from "../store/db.js";
import { type Catalog, obstacleOf, readCatalog } from "./catalog.js";
import { planGate } from "./gate-plan.js";
import { ownName, slotName } from "./names.js";
import { explain, replicationWay } from "./replication.js";
import type { SourceSettings } from "./settings.js";
import { roleOf, selectionProblem, serverProblem } from "./setup.js";
import { readSlot } from "./slot.js";
import { reasonOf, survey } from "./survey.js";
import { triggerFeed } from "./trigger-log.js";
import { walFeed } from "./wal.js";
import { warningsOf } from "./warnings.js";

const SET_UP = "Run `writewatch setup --apply`";
const ROUND_TRIP_MS = 10_000;
const MAX_RETAINED_BYTES = 1024 ** 3;
const MAX_LISTED = 10;

/** Checks a source hop by hop, as far as the first that the rest depend on. */
export async function* checkSource(source: SourceSettings, monitorRuns: boolean): AsyncGenerator<Check> {
  const hop = (name: string): string => `source ${source.name}: ${name}`;
  const database = connectPostgres(source.url, 1);
  let step = "connection";
  try {
    yield ok(hop(step), `connected as ${await roleOf(database)}`);

    step = "server";
    const problem = await serverProblem(database, source);
    if (problem) return yield fail(hop(step), problem);
    yield ok(hop(step), source.mode === "wal" ? "wal_level is logical" : "it can run the triggers");

    step = "replication";
    if (source.mode === "wal") {
      const refusal = await replicationProblem(source.url);
      if (refusal) return yield fail(hop(step), refusal);
      yield ok(hop(step), "a direct replication connection opens");
    }

    step = source.mode === "wal" ? "publication" : "trigger log";
    const catalog = await readCatalog(database, source);
    const { schema, publication, log } = catalog.has;
    if (!schema || !(source.mode === "wal" ? publication : log))
      return yield fail(hop(step), `it is missing. ${SET_UP}`);
    yield ok(hop(step), `${ownName(source)} is there`);

    step = "tables";
    yield* checkTables(hop(step), source, catalog);
    for (const warning of await warningsOf(database, catalog, source)) yield warn(hop("set-up"), warning);

    step = "gate";
    if (source.gate) {
      const [next] = await planGate(database, source, catalog, true);
      yield next
        ? fail(hop(step), `gated calls may be refused, as set-up has still to do "${next.title}". ${SET_UP}`)
        : ok(hop(step), "every watched table has its trigger");
    }

    step = "slot";
    if (source.mode === "wal") {
      const slot = await checkSlot(hop(step), database, slotName(source, catalog.databaseOid));
      yield slot;
      if (slot.status === "fail") return;
      yield* checkFailover(hop("failover"), database, slotName(source, catalog.databaseOid));
    }

    step = "round trip";
    yield monitorRuns
      ? await checkRoundTrip(hop(step), database, source, catalog)
      : warn(hop(step), "not tried, since no monitor answers");
  } catch (error) {
    const fix =
      step === "connection" ? "Check the source's URL, its password and the network" : `${SET_UP} --owner-url URL`;
    yield fail(hop(step), `${messageOf(error)}. ${fix}`);
  } finally {
    await database.close();
  }
}

async function replicationProblem(url: string): Promise<string | undefined> {
  try {
    await replicationWay(url);
    return undefined;
  } catch (error) {
    const explained = explain(error);
    if (explained !== error) return messageOf(explained);
    return `${messageOf(error)}. The role needs ALTER ROLE ... REPLICATION, and the server a free max_wal_senders place`;
  }
}

function* checkTables(hop: string, source: SourceSettings, catalog: Catalog): Generator<Check> {
  const missing = selectionProblem(catalog, source);
  if (missing) yield fail(hop, missing);
  const tables = [...catalog.tables.values()].filter(
    ({ selected, relations }) => selected && !relations.some(obstacleOf),
  );
  const faulty = tables.filter(({ fault }) => fault);
  for (const { name, fault } of faulty.slice(0, MAX_LISTED))
    yield fail(hop, `${name} is not watched: ${fault}. ${SET_UP}`);
  if (faulty.length > MAX_LISTED) yield fail(hop, `${faulty.length - MAX_LISTED} more tables are not watched`);
  for (const { name, oid, lapse } of survey(source, undefined, catalog, catalog.checkedAtMs).tables) {
    if (lapse && oid && !catalog.tables.has(name)) yield fail(hop, `${reasonOf(name, lapse)} ${lapse.fix}`);
  }
  if (faulty.length === 0) yield ok(hop, `${tables.length} watched, with full row images`);
  const closed = tables.filter(({ root }) => !root.readable).map(({ name }) => name);
  if (closed.length > 0)
    yield warn(hop, `rules cannot look up ${closed.join(", ")}. Grant SELECT to the source's role`);
}

async function checkSlot(hop: string, database: Db, name: string): Promise<Check> {
  const slot = await readSlot(database, name);
  if (!slot) return fail(hop, `${name} is missing. ${SET_UP}`);
  if (!slot.fits) return fail(hop, `${name} serves something else. Give the source another \`slot\``);
  if (slot.invalid)
    return fail(hop, `${name} has lost WAL. Start the monitor: it makes a new slot, and records the gap`);
  const retained = `${Math.round(slot.retainedBytes / 1024 ** 2)} MB of WAL`;
  if (!slot.activePid) {
    return warn(
      hop,
      `nothing reads ${name}, which keeps ${retained}. Start the monitor, or run \`writewatch setup --remove --apply\``,
    );
  }
  return slot.retainedBytes > MAX_RETAINED_BYTES
    ? warn(hop, `${name} keeps ${retained}. Look for a long transaction, or a slow store`)
    : ok(hop, `${name} is being read, and keeps ${retained}`);
}

/** It says nothing of a server that has no standby. What a standby has copied shows only there. */
async function* checkFailover(hop: string, database: Db, name: string): AsyncGenerator<Check> {
  const [server] = await database.query<{ waitsFor: string | null }>(
    `SELECT current_setting('synchronized_standby_slots', true) AS "waitsFor"
     WHERE EXISTS (SELECT FROM pg_replication_slots WHERE slot_type = 'physical')`,
  );
  if (!server) return;
  const failover = (await readSlot(database, name))?.failover;
  if (failover === null) yield warn(hop, `before Postgres 17 a failover loses ${name}, and gives a gap`);
  else if (!failover) yield warn(hop, `standbys do not copy ${name}. Restart the monitor, which turns that on`);
  else if (server.waitsFor) yield ok(hop, `standbys may copy ${name}, and capture waits for ${server.waitsFor}`);
  else
    yield warn(
      hop,
      "capture can get ahead of a standby, and a failover then gives a gap. Name the standby's slot in synchronized_standby_slots",
    );
}

/** A heartbeat travels as a marker does, and the monitor acknowledges only what it has stored. */
async function checkRoundTrip(hop: string, database: Db, source: SourceSettings, catalog: Catalog): Promise<Check> {
  const feed = (source.mode === "wal" ? walFeed : triggerFeed)(source, database, async () => catalog);
  const startMs = Date.now();
  const { mark } = await feed.heartbeat();
  const acknowledged = async (): Promise<boolean> =>
    source.mode === "wal"
      ? ((await readSlot(database, slotName(source, catalog.databaseOid)))?.confirmed ?? 0n) >= mark
      : (await database.query(`SELECT 1 FROM ${ownName(source)}.log WHERE id = $1`, [String(mark)])).length === 0;
  for (; Date.now() - startMs < ROUND_TRIP_MS; await sleep(20)) {
    if (await acknowledged())
      return ok(hop, `a test marker reached the store, with a lag of ${Date.now() - startMs} ms`);
  }
  return fail(
    hop,
    `a test marker did not reach the store in ${ROUND_TRIP_MS / 1000} s. Check that the monitor has this source in its settings, and read its log`,
  );
}
