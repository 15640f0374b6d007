import type { Sql } from "../../store/db.js";
import { label } from "../../store/db.js";
import { leaseEnd, NEXT_TRY, nextInQueue } from "../../store/lease.js";
import type { RunRow } from "./runs.js";

/** A node that dies holds its runs no longer than this. */
const LEASE_MS = 10_000;
const DUE = nextInQueue({
  select: "run_pk",
  from: "run_queue",
  where: "due_at <= now()",
  orderBy: "due_at",
  limit: "$1",
});

export interface ClaimedRun extends RunRow {
  arrivals: number;
  /** Since its last release, this one included. */
  claims: number;
  tries_alone: number;
  /** The store's clock at the claim. */
  now_ms: number;
}

/** Has runs judged after a delay, or sooner if they are due sooner already. */
export async function enqueueRuns(tx: Sql, runs: { pk: number; afterMs: number }[]): Promise<void> {
  if (runs.length === 0) return;
  await tx.query(
    `INSERT INTO run_queue (run_pk, due_at)
     SELECT pk, now() + min(ms) * interval '1 ms' FROM unnest($1::bigint[], $2::float8[]) AS r(pk, ms) GROUP BY pk ORDER BY pk
     ON CONFLICT (run_pk) DO UPDATE SET due_at = least(run_queue.due_at, excluded.due_at), arrivals = run_queue.arrivals + 1`,
    [runs.map(({ pk }) => pk), runs.map(({ afterMs }) => afterMs)],
  );
}

/** Leases the runs that have been due longest. */
export function claimRuns(sql: Sql, limit: number): Promise<ClaimedRun[]> {
  return sql.query(
    `WITH claimed AS (
       UPDATE run_queue SET leased_until = ${leaseEnd(LEASE_MS)}, claims = claims + 1
       WHERE run_pk = ANY (ARRAY(${DUE}))
       RETURNING run_pk, arrivals, claims, tries_alone)
     SELECT runs.*, arrivals, claims, tries_alone, extract(epoch FROM now())::float8 * 1000 AS now_ms
     FROM claimed, LATERAL (SELECT * FROM runs WHERE pk = run_pk OFFSET 0) AS runs`,
    [limit],
  );
}

export interface Release {
  run: ClaimedRun;
  /** By the store's clock. Without it, the run leaves the queue. */
  dueAtMs?: number;
}

/** Ends leases. A run for which evidence arrived meanwhile stays due. */
export async function releaseRuns(tx: Sql, releases: Release[]): Promise<void> {
  if (releases.length === 0) return;
  // Rows are locked in the order in which `enqueueRuns` locks them, or the two could deadlock.
  // Postgres checks NOT NULL on a row as the statement first saw it, even where it has changed since: hence coalesce.
  const locked = "q.run_pk = ANY (ARRAY(TABLE locked))";
  await tx.query(
    `WITH locked AS MATERIALIZED (SELECT run_pk FROM run_queue WHERE run_pk = ANY ($1) ORDER BY 1 FOR UPDATE),
     r AS (SELECT * FROM unnest($1::bigint[], $2::integer[], $3::float8[]) AS r(pk, arrivals, due_ms)),
     done AS (
       DELETE FROM run_queue q USING r
       WHERE ${locked} AND q.run_pk = r.pk AND q.arrivals = r.arrivals AND r.due_ms IS NULL RETURNING q.run_pk)
     UPDATE run_queue q
     SET leased_until = NULL, claims = 0, tries_alone = 0, problem = NULL,
       due_at = coalesce(CASE WHEN q.arrivals = r.arrivals THEN to_timestamp(r.due_ms / 1000) END, q.due_at)
     FROM r WHERE ${locked} AND q.run_pk = r.pk AND q.run_pk NOT IN (SELECT run_pk FROM done)`,
    [
      releases.map(({ run }) => run.pk),
      releases.map(({ run }) => run.arrivals),
      releases.map(({ dueAtMs }) => dueAtMs ?? null),
    ],
  );
}

/** Says that a run is about to be judged alone, so that a node's death meanwhile is laid at its door. */
export async function noteTryAlone(sql: Sql, runPk: number): Promise<void> {
  await sql.query(
    `UPDATE run_queue SET tries_alone = tries_alone + 1, leased_until = ${leaseEnd(LEASE_MS)} WHERE run_pk = $1`,
    [runPk],
  );
}

/** Puts off a run that could not be judged. */
export async function putOffRun(sql: Sql, runPk: number, problem: string): Promise<void> {
  await sql.query(
    `UPDATE run_queue SET leased_until = NULL, claims = 0, tries_alone = 0, due_at = ${NEXT_TRY}, problem = $2
     WHERE run_pk = $1`,
    [runPk, label(problem)],
  );
}
