import type { Sql } from "../../store/db.js";
import { leaseEnd, nextInQueue } from "../../store/lease.js";

export interface VerdictMessage {
  runPk: number;
  key: string;
  value: string;
}

export async function queueVerdictMessages(tx: Sql, messages: VerdictMessage[]): Promise<void> {
  if (messages.length === 0) return;
  await tx.query(
    `INSERT INTO verdict_outbox (run_pk, key, value)
     SELECT * FROM json_to_recordset($1::text::json) AS m("runPk" bigint, key text, value text)`,
    [JSON.stringify(messages)],
  );
}

/** Leases the oldest messages, up to a count and a size. A run's revisions go one at a time, in order. */
export function claimVerdictMessages(
  sql: Sql,
  limit: { count: number; bytes: number },
  leaseMs: number,
): Promise<{ id: number; key: string; value: string }[]> {
  const oldest = nextInQueue({
    select: "id, octet_length(key) + octet_length(value) AS bytes",
    from: "verdict_outbox m",
    where: "NOT EXISTS (SELECT FROM verdict_outbox e WHERE e.run_pk = m.run_pk AND e.id < m.id)",
    orderBy: "id",
    limit: "$1",
  });
  return sql.query(
    `WITH oldest AS MATERIALIZED (${oldest}),
     sized AS (SELECT id, sum(bytes) OVER (ORDER BY id) - bytes AS before FROM oldest)
     UPDATE verdict_outbox SET leased_until = ${leaseEnd(leaseMs)}
     WHERE id = ANY(ARRAY(SELECT id FROM sized WHERE before < $2)) RETURNING id, key, value`,
    [limit.count, limit.bytes],
  );
}

export async function releaseVerdictMessages(sql: Sql, ids: number[]): Promise<void> {
  await sql.query("UPDATE verdict_outbox SET leased_until = NULL WHERE id = ANY($1::bigint[])", [ids]);
}

export async function deleteVerdictMessages(sql: Sql, ids: number[]): Promise<void> {
  await sql.query("DELETE FROM verdict_outbox WHERE id = ANY($1::bigint[])", [ids]);
}

export async function forgetVerdictMessages(tx: Sql, runPks: number[]): Promise<void> {
  await tx.query("DELETE FROM verdict_outbox WHERE run_pk = ANY($1::bigint[])", [runPks]);
}
