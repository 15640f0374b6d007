// Taking data out of the store, for retention and for erasure. Each function gives how much it took.
import { PRODUCTION, type Scope } from "../../model/scope.js";
import type { Sql } from "../../store/db.js";

export async function countOf(sql: Sql, change: string, values: unknown[]): Promise<number> {
  const [row] = await sql.query<{ count: number }>(
    `WITH changed AS (${change} RETURNING 1) SELECT count(*) FROM changed`,
    values,
  );
  return row?.count ?? 0;
}

export async function pksOf(sql: Sql, query: string, values: unknown[]): Promise<number[]> {
  return (await sql.query<{ pk: number }>(query, values)).map(({ pk }) => pk);
}

const LOCK = "hashtext('writewatch retention')";

/** Held to the end of the transaction. */
export async function tryLockRetention(tx: Sql): Promise<boolean> {
  return (await tx.query(`SELECT WHERE pg_try_advisory_xact_lock(${LOCK})`)).length > 0;
}

export async function lockRetention(tx: Sql): Promise<void> {
  await tx.query(`SELECT FROM pg_advisory_xact_lock(${LOCK})`);
}

// A sender's clock gives a run's times, so it must also have been judged long ago by ours.
const OLD_AND_IDLE = `started_at < $1 AND greatest(ended_at, judged_at) < $1
  AND (SELECT count(*) FROM run_queue WHERE run_pk = pk) = 0
  ORDER BY started_at LIMIT $2 FOR UPDATE SKIP LOCKED`;

export function lockExpiredRuns(tx: Sql, before: Date, limit: number): Promise<number[]> {
  return pksOf(tx, `SELECT pk FROM runs WHERE scope = $3 AND ${OLD_AND_IDLE}`, [before, limit, PRODUCTION]);
}

export function lockRunsOfScope(tx: Sql, scope: Scope, limit: number): Promise<number[]> {
  return pksOf(tx, "SELECT pk FROM runs WHERE scope = $1 LIMIT $2 FOR UPDATE", [scope, limit]);
}

const HAS_LIVE_RUN = (trace: string): string =>
  `(SELECT count(*) FROM run_traces t WHERE t.trace_id = ${trace} AND (SELECT NOT archived FROM runs WHERE pk = t.run_pk)) > 0`;
const HAS_RUN = (trace: string): string => `(SELECT count(*) FROM run_traces t WHERE t.trace_id = ${trace}) > 0`;

export async function tracesOfRuns(sql: Sql, pks: number[]): Promise<string[]> {
  const rows = await sql.query<{ id: string }>(
    "SELECT DISTINCT trace_id AS id FROM run_traces WHERE run_pk = ANY ($1)",
    [pks],
  );
  return rows.map(({ id }) => id);
}

/** A trace may serve several runs, and keeps its spans until the last of them is archived or gone. */
async function deleteUnusedSpans(tx: Sql, traceIds: string[]): Promise<void> {
  await tx.query(
    `DELETE FROM spans WHERE trace_id = ANY (ARRAY(SELECT id FROM unnest($1::text[]) AS id WHERE NOT ${HAS_LIVE_RUN("id")}))`,
    [traceIds],
  );
}

/** Deletes the spans of old runs. */
export async function archiveRuns(tx: Sql, before: Date, limit: number): Promise<number> {
  const pks = await pksOf(
    tx,
    `UPDATE runs SET archived = true WHERE pk = ANY (ARRAY(SELECT pk FROM runs WHERE NOT archived AND ${OLD_AND_IDLE}))
     RETURNING pk`,
    [before, limit],
  );
  await deleteUnusedSpans(tx, await tracesOfRuns(tx, pks));
  return pks.length;
}

/** Deletes runs and what hangs on them, except for their entries and alerts. */
export async function deleteRuns(tx: Sql, pks: number[]): Promise<void> {
  const traceIds = await tracesOfRuns(tx, pks);
  for (const table of ["run_traces", "run_queue", "findings", "reviews", "learning_runs", "call_counts"]) {
    await tx.query(`DELETE FROM ${table} WHERE run_pk = ANY ($1)`, [pks]);
  }
  await tx.query("DELETE FROM broken_rules WHERE last_run_pk = ANY ($1)", [pks]);
  await tx.query("DELETE FROM runs WHERE pk = ANY ($1)", [pks]);
  await deleteUnusedSpans(tx, traceIds);
  await tx.query(
    `DELETE FROM changes WHERE trace_id = ANY (ARRAY(SELECT id FROM unnest($1::text[]) AS id WHERE NOT ${HAS_RUN("id")}))`,
    [traceIds],
  );
}

/** Those of these runs' entries, and of these other entries, that still have a payload. */
export function lockPayloads(tx: Sql, runPks: number[], ids: number[] = []): Promise<number[]> {
  return pksOf(
    tx,
    `SELECT id AS pk FROM audit_entries WHERE (run_pk = ANY ($1) OR id = ANY ($2)) AND payload IS NOT NULL
     ORDER BY id FOR UPDATE`,
    [runPks, ids],
  );
}

/** Old entries of no run. Rule changes and removals never expire, since they explain what is left. */
export function lockExpiredEntries(tx: Sql, before: Date, limit: number): Promise<number[]> {
  return pksOf(
    tx,
    `SELECT id AS pk FROM audit_entries
     WHERE run_pk IS NULL AND removed_by IS NULL AND kind NOT IN ('rules', 'expiry', 'erasure')
       AND at < $1 AND payload IS NOT NULL
     ORDER BY at LIMIT $2 FOR UPDATE`,
    [before, limit],
  );
}

export async function blankPayloads(tx: Sql, ids: number[], removedBy: number): Promise<void> {
  await tx.query("UPDATE audit_entries SET payload = NULL, salt = NULL, removed_by = $2 WHERE id = ANY ($1)", [
    ids,
    removedBy,
  ]);
}

export async function oldestScope(sql: Sql, before: Date): Promise<Scope | undefined> {
  const rows = await sql.query<{ scope: Scope }>(
    "SELECT scope FROM canary_scopes WHERE created_at < $1 ORDER BY created_at LIMIT 1",
    [before],
  );
  return rows[0]?.scope;
}

export async function deleteScope(tx: Sql, scope: Scope): Promise<void> {
  await tx.query("DELETE FROM marked_tools WHERE scope = $1", [scope]);
  await tx.query("DELETE FROM canary_scopes WHERE scope = $1", [scope]);
}

const SWEEP_WINDOW_MS = 3_600_000;

/**
 * Deletes old evidence that no run needs, from the next hour that has not been swept, so that the rows which stay
 * are read only once. True while there is more to sweep.
 */
export async function sweepStrays(tx: Sql, table: "spans" | "changes", before: Date, limit: number): Promise<boolean> {
  const [cursor] = await tx.query<{ from: Date }>(
    `SELECT coalesce((SELECT swept_through FROM retention_cursors WHERE name = $1),
       (SELECT date_trunc('second', min(stored_at)) FROM ${table}), $2) AS "from"`,
    [table, before],
  );
  const from = cursor?.from ?? before;
  const to = new Date(Math.min(from.getTime() + SWEEP_WINDOW_MS, before.getTime()));
  const needed = (table === "spans" ? HAS_LIVE_RUN : HAS_RUN)("stray.trace_id");
  const deleted = await countOf(
    tx,
    `DELETE FROM ${table} WHERE ctid = ANY (ARRAY(
       SELECT ctid FROM ${table} stray WHERE stored_at >= $1 AND stored_at < $2 AND NOT ${needed} LIMIT $3))`,
    [from, to, limit],
  );
  await tx.query("INSERT INTO retention_cursors VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET swept_through = $2", [
    table,
    deleted === limit || to < from ? from : to,
  ]);
  return deleted === limit || to < before;
}
