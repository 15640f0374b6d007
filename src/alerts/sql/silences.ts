import type { Sql } from "../../store/db.js";
import type { Silence } from "../schemas.js";
import { isoTime } from "./incidents.js";

const COLUMNS = `id, agent, rule, reason, created_by AS "createdBy", ${isoTime("created_at")} AS "createdAt",
  ${isoTime("expires_at")} AS "expiresAt", expires_at > now() AS active`;

/** As of now, and not of the start of a transaction that may have waited while a silence was ended. */
export function activeSilences(sql: Sql): Promise<Silence[]> {
  return sql.query(`SELECT ${COLUMNS} FROM silences WHERE expires_at > statement_timestamp()`);
}

/** Newest first. */
export function listSilences(
  sql: Sql,
  query: { state?: string; cursor?: number; limit: number },
): Promise<(Silence & { cursor: string })[]> {
  return sql.query(
    `SELECT ${COLUMNS}, id::text AS cursor FROM silences
     WHERE ($1::text IS NULL OR (expires_at > now()) = ($1 = 'active')) AND ($2::bigint IS NULL OR id < $2)
     ORDER BY id DESC LIMIT $3`,
    [query.state ?? null, query.cursor ?? null, query.limit],
  );
}

export async function insertSilence(
  tx: Sql,
  silence: Pick<Silence, "agent" | "rule" | "reason" | "createdBy">,
  durationMs: number,
): Promise<Silence> {
  const [inserted] = await tx.query<Silence>(
    `INSERT INTO silences (agent, rule, reason, created_by, expires_at)
     VALUES ($1, $2, $3, $4, now() + $5 * interval '1 ms') RETURNING ${COLUMNS}`,
    [silence.agent, silence.rule, silence.reason, silence.createdBy, durationMs],
  );
  return inserted as Silence;
}

/** Ends a silence now. Gives nothing if it is unknown or has ended. */
export async function endSilence(tx: Sql, id: number): Promise<Silence | undefined> {
  const ended = await tx.query<Silence>(
    `UPDATE silences SET expires_at = now() WHERE id = $1 AND expires_at > clock_timestamp() RETURNING ${COLUMNS}`,
    [id],
  );
  return ended[0];
}
