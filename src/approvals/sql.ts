import { PRODUCTION } from "../model/scope.js";
import type { Sql } from "../store/db.js";
import type { ApprovalState } from "./schemas.js";

export interface ApprovalRow {
  id: string;
  /** As stored. See `isOver`. */
  state: ApprovalState;
  agent: string;
  tool: string;
  rules: string[];
  rowCount: number;
  runPk: number | null;
  runId: string | null;
  askedBy: string;
  askedAt: Date;
  expiresAt: Date;
  /** Its time has passed, by the store's clock, which all nodes share. */
  isOver: boolean;
  decidedBy: string | null;
  endedAt: Date | null;
  requestEntry: number;
  endEntry: number | null;
  cursor: string;
}

/** The run that holds the call's span. */
const WITH_RUN = `approvals a LEFT JOIN LATERAL (
  SELECT runs.pk, runs.id FROM run_traces t JOIN runs ON runs.pk = t.run_pk
  WHERE t.trace_id = a.trace_id AND (t.span_ids IS NULL OR a.span_id = ANY (t.span_ids))
    AND scope = '${PRODUCTION}' AND merged_into IS NULL LIMIT 1) AS run ON true`;

const SELECT = `SELECT a.id, state, agent, tool, rules, row_count AS "rowCount", run.pk AS "runPk", run.id AS "runId",
  asked_by AS "askedBy", asked_at AS "askedAt", expires_at AS "expiresAt", expires_at <= clock_timestamp() AS "isOver",
  decided_by AS "decidedBy", ended_at AS "endedAt", request_entry AS "requestEntry", end_entry AS "endEntry",
  a.pk::text AS cursor FROM ${WITH_RUN}`;

const WAITING = "state = 'pending' AND expires_at > now()";

export async function findApproval(sql: Sql, id: string): Promise<ApprovalRow | undefined> {
  return (await sql.query<ApprovalRow>(`${SELECT} WHERE a.id = $1`, [id]))[0];
}

/** Reads it only once the lock is held, so that a wait for the lock counts against its time. */
export async function lockApproval(tx: Sql, id: string): Promise<ApprovalRow | undefined> {
  await tx.query("SELECT FROM approvals WHERE id = $1 FOR UPDATE", [id]);
  return findApproval(tx, id);
}

export async function newestApproval(sql: Sql, agent: string, key: string): Promise<ApprovalRow | undefined> {
  const query = `${SELECT} WHERE agent = $1 AND key = $2 ORDER BY a.pk DESC LIMIT 1`;
  return (await sql.query<ApprovalRow>(query, [agent, key]))[0];
}

export function lockOverdue(tx: Sql, limit: number): Promise<ApprovalRow[]> {
  return tx.query(`${SELECT} WHERE state = 'pending' AND expires_at <= now() LIMIT $1 FOR UPDATE OF a SKIP LOCKED`, [
    limit,
  ]);
}

export function lockApprovalsOf(tx: Sql, traceIds: string[], requestEntries: number[]): Promise<ApprovalRow[]> {
  return tx.query(`${SELECT} WHERE a.trace_id = ANY ($1) OR request_entry = ANY ($2) ORDER BY a.pk FOR UPDATE OF a`, [
    traceIds,
    requestEntries,
  ]);
}

export interface ApprovalFilter {
  state?: ApprovalState;
  agent?: string;
  runPk?: number;
  cursor?: number;
  limit: number;
}

/** Newest first. */
export function listApprovals(
  sql: Sql,
  { state, agent, runPk, cursor, limit }: ApprovalFilter,
): Promise<ApprovalRow[]> {
  return sql.query(
    `${SELECT}
     WHERE ($1::text IS NULL OR ($1 = 'pending' AND ${WAITING}) OR ($1 <> 'pending' AND state = $1)
         OR ($1 = 'expired' AND state = 'pending' AND expires_at <= now()))
       AND ($2::text IS NULL OR agent = $2)
       AND ($3::bigint IS NULL OR (run.pk = $3 AND a.trace_id = ANY (ARRAY(SELECT trace_id FROM run_traces WHERE run_pk = $3))))
       AND ($4::bigint IS NULL OR a.pk < $4)
     ORDER BY a.pk DESC LIMIT $5`,
    [state ?? null, agent ?? null, runPk ?? null, cursor ?? null, limit],
  );
}

/** Those that wait for a person: of one agent, or of all. */
export async function countWaiting(sql: Sql, agent?: string): Promise<{ count: number; oldestSeconds: number }> {
  const [row] = await sql.query<{ count: number; oldestSeconds: number }>(
    `SELECT count(*), coalesce(extract(epoch FROM now() - min(asked_at))::float8, 0) AS "oldestSeconds"
     FROM approvals WHERE ${WAITING} AND ($1::text IS NULL OR agent = $1)`,
    [agent ?? null],
  );
  return row ?? { count: 0, oldestSeconds: 0 };
}

export function awaitedCalls(
  sql: Sql,
  traceIds: string[],
): Promise<{ traceId: string; spanId: string; waitedAtMs: number }[]> {
  return sql.query(
    `SELECT trace_id AS "traceId", span_id AS "spanId",
       extract(epoch FROM least(ended_at, expires_at, now()))::float8 * 1000 AS "waitedAtMs"
     FROM approvals WHERE trace_id = ANY ($1)`,
    [traceIds],
  );
}

export interface NewApproval extends Pick<ApprovalRow, "id" | "agent" | "tool" | "rules" | "rowCount" | "askedBy"> {
  key: string;
  traceId: string;
  spanId: string;
  lifetimeMs: number;
  requestEntry: number;
}

export async function insertApproval(tx: Sql, approval: NewApproval): Promise<ApprovalRow> {
  const { id, agent, key, tool, rules, rowCount, traceId, spanId, askedBy, lifetimeMs, requestEntry } = approval;
  await tx.query(
    `INSERT INTO approvals (id, agent, key, tool, rules, row_count, trace_id, span_id, asked_by, request_entry, expires_at)
     VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, now() + $11::float8 * interval '1 ms')`,
    [id, agent, key, tool, rules, rowCount, traceId, spanId, askedBy, requestEntry, lifetimeMs],
  );
  return (await findApproval(tx, id)) as ApprovalRow;
}

export async function markEnded(
  tx: Sql,
  { id, state, decidedBy, endEntry }: Pick<ApprovalRow, "id" | "state" | "decidedBy" | "endEntry">,
): Promise<ApprovalRow> {
  await tx.query("UPDATE approvals SET state = $2, decided_by = $3, end_entry = $4, ended_at = now() WHERE id = $1", [
    id,
    state,
    decidedBy,
    endEntry,
  ]);
  return (await findApproval(tx, id)) as ApprovalRow;
}

/** An audit entry's payload, unless it has expired or was erased. */
export async function payloadOf<Payload>(sql: Sql, entry: number | null): Promise<Payload | undefined> {
  if (entry === null) return undefined;
  const [row] = await sql.query<{ payload: string | null }>("SELECT payload FROM audit_entries WHERE id = $1", [entry]);
  return row?.payload ? JSON.parse(row.payload) : undefined;
}
