import type { Sql } from "./db.js";

/**
 * Notes that traces have new evidence. The update locks a row that is there already, so a writer waits for
 * whoever is gathering that trace, and then marks it anew.
 */
export async function markDirty(tx: Sql, traceIds: string[]): Promise<void> {
  if (traceIds.length === 0) return;
  await tx.query(
    `INSERT INTO dirty_traces (trace_id) SELECT DISTINCT unnest($1::text[]) ORDER BY 1
     ON CONFLICT (trace_id) DO UPDATE SET trace_id = excluded.trace_id WHERE false`,
    [traceIds],
  );
}

/** Takes the oldest dirty traces for the length of the transaction. */
export async function takeDirty(tx: Sql, limit: number): Promise<string[]> {
  const rows = await tx.query<{ trace_id: string }>(
    `DELETE FROM dirty_traces WHERE trace_id = ANY (ARRAY(
       SELECT trace_id FROM dirty_traces ORDER BY marked_at LIMIT $1 FOR UPDATE SKIP LOCKED))
     RETURNING trace_id`,
    [limit],
  );
  return rows.map((row) => row.trace_id);
}
