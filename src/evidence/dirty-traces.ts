import type { Sql } from "../store/db.js";
import { label } from "../store/db.js";
import { NEXT_TRY } from "../store/lease.js";

/** The update locks a row that is there already, so a writer waits for whoever is gathering that trace. */
export const IF_ALREADY_DIRTY =
  "ON CONFLICT (trace_id) DO UPDATE SET marked_at = excluded.marked_at WHERE dirty_traces.marked_at > excluded.marked_at";

/** Takes the oldest dirty traces for the length of the transaction: any, or only some of those named. */
export async function takeDirty(tx: Sql, limit: number, among?: string[]): Promise<string[]> {
  const rows = await tx.query<{ trace_id: string }>(
    `DELETE FROM dirty_traces WHERE trace_id = ANY (ARRAY(
       SELECT trace_id FROM dirty_traces WHERE marked_at <= now() AND ($2::text[] IS NULL OR trace_id = ANY ($2))
       ORDER BY marked_at LIMIT $1 FOR UPDATE SKIP LOCKED))
     RETURNING trace_id`,
    [limit, among ?? null],
  );
  return rows.map((row) => row.trace_id);
}

/** Puts off a trace that could not be gathered. */
export async function putOffDirty(sql: Sql, traceId: string, problem: string): Promise<void> {
  await sql.query(`UPDATE dirty_traces SET marked_at = ${NEXT_TRY}, problem = $2 WHERE trace_id = $1`, [
    traceId,
    label(problem),
  ]);
}

/** Puts taken traces back, to be looked at after a while, or as soon as more of their evidence comes. */
export async function deferDirty(tx: Sql, traces: { traceId: string; afterMs: number }[]): Promise<void> {
  if (traces.length === 0) return;
  await tx.query(
    `INSERT INTO dirty_traces (trace_id, marked_at)
     SELECT id, now() + ms * interval '1 ms' FROM unnest($1::text[], $2::float8[]) AS t(id, ms)`,
    [traces.map(({ traceId }) => traceId), traces.map(({ afterMs }) => afterMs)],
  );
}
