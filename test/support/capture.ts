import { randomBytes } from "node:crypto";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { SourceSettings } from "../../src/capture/settings.js";
import { setUpSource } from "../../src/capture/setup.js";
import { startCapture } from "../../src/capture/sources.js";
import { unpack } from "../../src/evidence/packs.js";
import { connectPostgres } from "../../src/store/db.js";
import { freshDatabase, freshStore, sqlOnce } from "./postgres.js";

/** A call's trace context, with the SQL that marks a transaction as its own. */
export function newCall() {
  const traceId = randomBytes(16).toString("hex");
  const spanId = randomBytes(8).toString("hex");
  const traceparent = `00-${traceId}-${spanId}-01`;
  return { traceId, spanId, traceparent, mark: markSql(traceparent) };
}

export const markSql = (text: string) =>
  `SELECT pg_logical_emit_message(true, 'writewatch', '${text}'), set_config('writewatch.marker', '${text}', true);`;

/** Capture alone, as one node runs it. It stops with the test. */
export async function captureNode(store, settings, options = {}) {
  const sources = await startCapture({
    settings: settings.map((source) => SourceSettings.parse(source)),
    db: store,
    log: pino({ level: process.env.WRITEWATCH_LOG_LEVEL ?? "silent" }),
    redactor: { row: (_table, row) => row, span: (span) => span },
    journalTables: () => [],
    onChanges() {},
    ...options,
  });
  onTestFinished(() => sources.stop());
  return sources;
}

export async function storedChanges(store, traceId?: string) {
  const rows = await store.query("SELECT body FROM changes WHERE trace_id = coalesce($1, trace_id)", [traceId]);
  return rows.flatMap(({ body }) => unpack(body)).sort((a, b) => (a.position < b.position ? -1 : 1));
}

/** Frees a database's slots, of which a server has few. */
export async function dropSlots(url: string) {
  const own = "FROM pg_replication_slots WHERE database = current_database()";
  await sqlOnce(url, `SELECT pg_terminate_backend(active_pid, 5000) ${own}`);
  await sqlOnce(url, `SELECT pg_drop_replication_slot(slot_name) ${own} AND NOT active`);
}

/** Makes a role, and gives the URL that connects as it. */
export async function roleUrl(url, attributes = "") {
  const username = `r${randomBytes(6).toString("hex")}`;
  await sqlOnce(url, `CREATE ROLE ${username} LOGIN ${attributes}`);
  return Object.assign(new URL(url), { username });
}

async function databaseIn(encoding: string) {
  const url = await freshDatabase();
  await sqlOnce(url, `CREATE DATABASE ${new URL(url).pathname.slice(1)}x TEMPLATE template0 ENCODING '${encoding}'`);
  return `${url}x`;
}

/** A database with the given tables, set up as the source "main", with a store and a node that captures it. */
export async function watchedDatabase(
  schema: string,
  { server = undefined, source = {}, options = {}, encoding = "" } = {},
) {
  const [url, store] = await Promise.all([encoding ? databaseIn(encoding) : freshDatabase(server), freshStore()]);
  const database = connectPostgres(url);
  onTestFinished(async () => {
    await Promise.all([database.close(), store.close(), dropSlots(url).catch(() => {})]);
  });
  await database.script(schema);
  const settings = { name: "main", url, ...source };
  await setUpSource(settings);
  const start = (more = {}) => captureNode(store, [settings], { ...options, ...more });
  const watched = {
    url,
    store,
    database,
    settings,
    start,
    sources: await start(),
    async changes(traceId?: string) {
      if (!(await watched.sources.fence("main", 100_000))) {
        throw new Error(`no fence: ${JSON.stringify(await watched.sources.health())}`);
      }
      return storedChanges(store, traceId);
    },
    /** Runs SQL as one call, and gives its changes. */
    async call(sql: string) {
      const call = newCall();
      await database.script(call.mark + sql);
      return watched.changes(call.traceId);
    },
  };
  return watched;
}
