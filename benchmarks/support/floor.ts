// The least that storing runs could cost: a row for each call and change, in tables with nothing but a primary key.
// The rows are made here, so that the floor does not move with the way in which the store keeps them.
import { randomBytes } from "node:crypto";
import type { Db } from "../../dist/store/db.js";
import { USUAL_ROWS } from "./help-desk.js";
import { callsOf, FILLER, ticketOf } from "./ticket.js";
import { secondsOf } from "./time.js";

const BATCH_ROWS = 500;
const LINES = [1, 2, 3].map((place) => `string_to_array($${place} COLLATE "C", chr(10))`);

type Row = [traceId: string, id: string, body: string];

function rowsOf(serial: number): Record<"calls" | "changes", Row[]> {
  const ticket = ticketOf(serial, USUAL_ROWS);
  const { id: runId, row: id, note, amount, priority } = ticket;
  const hex = (bytes: number): string => randomBytes(bytes).toString("hex");
  const [traceId, parentId, atMs] = [hex(16), hex(8), Date.now()];
  const calls = callsOf(ticket).map(([tool, args, result]): Row => {
    const span = { traceId, spanId: hex(8), parentId, startMs: atMs, endMs: atMs, runId, agent: "support" };
    return [traceId, span.spanId, JSON.stringify({ ...span, call: { tool, args, ok: true, result, marked: true } })];
  });
  const image = (own: object): object => ({ ...own, note, ...FILLER, tags: ["web"], updated_at: FILLER.created_at });
  const order = image({ id, customer_id: id, total: amount, status: "refunded" });
  const solved = image({ id, customer_id: id, status: "solved", priority });
  const changes = [
    { table: "refunds", op: "insert", before: null, after: image({ id: serial, order_id: id, amount }) },
    { table: "orders", op: "update", before: order, after: order },
    { table: "tickets", op: "update", before: solved, after: solved },
  ].map((change, place): Row => {
    const position = `0001-${String(3 * serial + place).padStart(16, "0")}:00000000`;
    const stamp = { source: "main", key: { id }, position, committedAtMs: atMs, marker: { traceId, spanId: hex(8) } };
    return [traceId, position, JSON.stringify({ ...change, ...stamp })];
  });
  return { calls, changes };
}

/** Gives a function that inserts this many runs, with nothing left to encode, and gives the runs a second. */
export async function prepareFloor(db: Db, runs: number): Promise<(writers: number) => Promise<number>> {
  await db.script(`
    CREATE SCHEMA floor;
    CREATE TABLE floor.calls (trace_id text COLLATE "C", id text COLLATE "C", body text, PRIMARY KEY (trace_id, id));
    CREATE TABLE floor.changes (LIKE floor.calls INCLUDING ALL)`);
  const all = Array.from({ length: runs }, (_, index) => rowsOf(index + 1));
  const inserts: [sql: string, values: string[]][] = [];
  for (const table of ["calls", "changes"] as const) {
    for (const rows = all.flatMap((run) => run[table]); rows.length > 0; ) {
      const batch = rows.splice(0, BATCH_ROWS);
      const columns = [0, 1, 2].map((column) => batch.map((row) => row[column]).join("\n"));
      inserts.push([`INSERT INTO floor.${table} SELECT * FROM unnest(${LINES})`, columns]);
    }
  }

  return async (writers) => {
    const waiting = [...inserts];
    const write = async (): Promise<void> => {
      for (let next = waiting.shift(); next; next = waiting.shift()) await db.query(...next);
    };
    const seconds = await secondsOf(() => Promise.all(Array.from({ length: writers }, write)));
    await db.script("TRUNCATE floor.calls, floor.changes");
    return runs / seconds;
  };
}
