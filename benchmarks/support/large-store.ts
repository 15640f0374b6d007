// A month of runs, made in minutes: copies of some real ones, under new ids and at earlier times.
import pg from "pg";
import type { Db } from "../../dist/store/db.js";
import { startHelpDesk } from "./help-desk.js";
import { Rig } from "./rig.js";

export const REAL_RUNS = 500;
/** Above every id that the real runs take. */
const IDS_PER_COPY = 1000;
const COPIES_AT_ONCE = 20;
const WRITERS = 2;
/** Just short of the age at which spans expire. */
export const DAYS = 29.9;

/** The rows of each table that are copied. Pages read no spans, and a run's first change stands for its three. */
const COPIED = {
  runs: "TABLE runs",
  run_traces: "TABLE run_traces",
  findings: "TABLE findings",
  call_counts: "TABLE call_counts",
  incident_runs: "TABLE incident_runs",
  changes: "SELECT DISTINCT ON (trace_id) * FROM changes ORDER BY trace_id, position",
  audit_entries: "SELECT * FROM audit_entries WHERE kind = 'verdict'",
  audit_unsealed: "SELECT id AS entry_id FROM audit_entries WHERE kind = 'verdict'",
};

const PAYLOAD = `replace(payload, '"id":"ticket-', '"id":"' || copy || '-ticket-')`;

/** SQL for a column's value in the copy numbered `copy`. `earlier` is how far back its times go. */
function valueIn(column: string, type: string, earlier: string): string {
  const own = pg.escapeIdentifier(column);
  if (type.startsWith("timestamp")) return `${own} - ${earlier}`;
  if (column === "trace_id") return "md5(trace_id || copy)";
  if (column === "payload") return PAYLOAD;
  if (column === "digest") return `encode(sha256(convert_to(salt || ${PAYLOAD}, 'UTF8')), 'hex')`;
  if (!["pk", "run_pk", "entry_id", "id", "name", "run_id"].includes(column)) return own;
  return type === "text" ? `copy || '-' || ${own}` : `${own} + copy * ${IDS_PER_COPY}`;
}

async function copySql(db: Db, table: string, copies: number): Promise<string> {
  const columns = await db.query<{ name: string; type: string }>(
    "SELECT attname AS name, atttypid::regtype::text AS type FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0",
    [`real.${table}`],
  );
  const place = columns.find(({ name }) => name === "pk" || name === "run_pk")?.name ?? "0";
  const earlier = `interval '${DAYS} days' * ((${copies} - copy + 1 - ${place} / ${REAL_RUNS}.0) / ${copies})::float8`;
  return `INSERT INTO ${table} (${columns.map(({ name }) => pg.escapeIdentifier(name))}) OVERRIDING SYSTEM VALUE
    SELECT ${columns.map(({ name, type }) => valueIn(name, type, earlier))}
    FROM generate_series($1::int, $2::int) AS copy, LATERAL (SELECT * FROM real.${table} WHERE copy > 0 OFFSET 0) AS own`;
}

export interface LargeStore {
  rig: Rig;
  /** The copy numbered n of the run `ticket-20` is `n-ticket-20`. The first is the oldest. */
  copies: number;
  /** Makes the copies that are still missing, up to this one. */
  growTo(lastCopy: number): Promise<void>;
}

/** An installation with only the real runs so far, and room for this many. */
export async function startLargeStore(runs: number): Promise<LargeStore> {
  const copies = Math.ceil(runs / REAL_RUNS);
  const rig = await Rig.start(startHelpDesk());
  const { db } = rig.store;
  await rig.drain(REAL_RUNS);
  await db.script("CREATE SCHEMA real");
  const statements: string[] = [];
  for (const [table, rows] of Object.entries(COPIED)) {
    await db.script(`CREATE TABLE real.${table} AS ${rows}`);
    statements.push(await copySql(db, table, copies));
  }
  // What the node writes from here on comes after all copies.
  for (const sequence of ["runs_pk_seq", "audit_entries_id_seq"]) {
    await db.query("SELECT setval($1, $2)", [sequence, (copies + 1) * IDS_PER_COPY]);
  }

  let made = 0;
  async function write(lastCopy: number): Promise<void> {
    while (made < lastCopy) {
      const range = [made + 1, Math.min(made + COPIES_AT_ONCE, lastCopy)];
      made = range[1] as number;
      await db.transaction(async (tx) => {
        await tx.script(
          "SET LOCAL synchronous_commit = off; SET LOCAL jit = off; SET LOCAL default_toast_compression = lz4",
        );
        for (const statement of statements) await tx.query(statement, range);
      });
    }
  }
  async function growTo(lastCopy: number): Promise<void> {
    await Promise.all(Array.from({ length: WRITERS }, () => write(lastCopy)));
  }
  return { rig, copies, growTo };
}
