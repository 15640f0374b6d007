import { type Sql, storable } from "../../store/db.js";
import { LEASE_IS_FREE, leaseEnd } from "../../store/lease.js";
import type { CanaryKind, CanaryResult, CanarySummary, Stage } from "../history/schema.js";
import type { Score } from "../report/regression.js";

/** A node's hold on a canary run. */
export interface CanaryLease {
  id: number;
  holder: string;
  /** How often the run has been taken up, this time included. */
  tries: number;
}

export interface CanaryOutcome {
  /** Green has none. */
  stage?: Stage;
  message: string;
  scope?: string;
  summary?: CanarySummary;
  results: CanaryResult[];
}

/**
 * If the kind's time has come, makes one run of it, however many times have been missed, and notes the next time.
 * While a run is unfinished, the time stays as it is. A new line starts afresh.
 */
export async function advanceSchedule(
  tx: Sql,
  { kind, suite, line, next }: { kind: CanaryKind; suite: string; line: string; next: Date },
): Promise<void> {
  await tx.query(
    `INSERT INTO canary_schedule AS s (kind, line, due_at) VALUES ($1, $2, $3)
     ON CONFLICT (kind) DO UPDATE SET line = $2, due_at = $3 WHERE s.line <> $2`,
    [kind, line, next],
  );
  // The statement above has locked the row, so nodes pass through here one at a time.
  await tx.query(
    `WITH made AS (
       INSERT INTO canary_runs (kind, due_at, suite)
       SELECT kind, due_at, $2 FROM canary_schedule WHERE kind = $1 AND due_at <= now() AND due_at < $3
         AND NOT EXISTS (SELECT FROM canary_runs WHERE kind = $1 AND finished_at IS NULL)
       ON CONFLICT (kind, due_at) DO UPDATE SET kind = excluded.kind RETURNING id)
     UPDATE canary_schedule SET due_at = $3 WHERE kind = $1 AND EXISTS (SELECT FROM made)`,
    [kind, storable(suite), next],
  );
}

/** When the unfinished run of a kind was due, if that was more than some time ago. */
export async function overdueSince(sql: Sql, kind: CanaryKind, overdueMs: number): Promise<Date | undefined> {
  const [run] = await sql.query<{ due_at: Date }>(
    `SELECT due_at FROM canary_runs
     WHERE kind = $1 AND finished_at IS NULL AND due_at < now() - $2::float8 * interval '1 millisecond'`,
    [kind, overdueMs],
  );
  return run?.due_at;
}

/** Takes the unfinished run of a kind, unless a node holds it. */
export async function leaseCanaryRun(
  sql: Sql,
  kind: CanaryKind,
  holder: string,
  leaseMs: number,
): Promise<CanaryLease | undefined> {
  const [lease] = await sql.query<CanaryLease>(
    `UPDATE canary_runs SET holder = $2, tries = tries + 1, leased_until = ${leaseEnd(leaseMs)}
     WHERE kind = $1 AND finished_at IS NULL AND ${LEASE_IS_FREE} RETURNING id, holder, tries`,
    [kind, holder],
  );
  return lease;
}

/** False if another node has taken the run over. */
export async function renewCanaryLease(sql: Sql, { id, holder }: CanaryLease, leaseMs: number): Promise<boolean> {
  const renewed = await sql.query(
    `UPDATE canary_runs SET leased_until = ${leaseEnd(leaseMs)}
     WHERE id = $1 AND holder = $2 RETURNING id`,
    [id, holder],
  );
  return renewed.length > 0;
}

/** For a node that stops in good order, which is no failed try. */
export async function releaseCanaryLease(sql: Sql, { id, holder }: CanaryLease): Promise<void> {
  await sql.query(
    "UPDATE canary_runs SET holder = NULL, leased_until = '-infinity', tries = tries - 1 WHERE id = $1 AND holder = $2",
    [id, holder],
  );
}

/** False, with nothing stored, if another node has taken the run over. */
export async function finishCanaryRun(tx: Sql, { id, holder }: CanaryLease, outcome: CanaryOutcome): Promise<boolean> {
  const { stage = null, scope = null, message, summary, results } = outcome;
  const finished = await tx.query(
    `UPDATE canary_runs SET status = $3, stage = $4, message = $5, scope = $6, summary = $7, finished_at = now()
     WHERE id = $1 AND holder = $2 AND finished_at IS NULL RETURNING id`,
    [id, holder, stage ? "red" : "green", stage, storable(message), scope, summary ? JSON.stringify(summary) : null],
  );
  if (finished.length === 0) return false;
  await tx.query(
    `INSERT INTO canary_results (canary_run_id, position, task, domain, label, outcome, real_date, run_id, detail)
     SELECT $1, * FROM json_to_recordset($2::text::json)
       AS r(position integer, task text, domain text, label text, outcome text, "realDate" boolean, "runId" text, detail text)`,
    [
      id,
      JSON.stringify(
        results.map((result, index) => ({ ...result, position: index + 1 })),
        (_, value) => (typeof value === "string" ? storable(value) : value),
      ),
    ],
  );
  await tx.query("DELETE FROM canary_journal WHERE canary_run_id = $1", [id]);
  return true;
}

/** Each task's attempts in the latest green live runs of a suite, taken together. */
export function baselineScores(sql: Sql, suite: string, nights: number): Promise<Score[]> {
  return sql.query(
    `SELECT task, count(*) AS scored, count(*) FILTER (WHERE outcome = 'pass') AS passed, bool_or(real_date) AS "realDate"
     FROM canary_results WHERE outcome <> 'error' AND canary_run_id IN (
       SELECT id FROM canary_runs WHERE kind = 'live' AND suite = $1 AND status = 'green' ORDER BY id DESC LIMIT $2)
     GROUP BY task`,
    [storable(suite), nights],
  );
}

export async function readCanaryJournal(sql: Sql, canaryRunId: number): Promise<string[]> {
  const text = "SELECT entry FROM canary_journal WHERE canary_run_id = $1 ORDER BY position";
  return (await sql.query<{ entry: string }>(text, [canaryRunId])).map(({ entry }) => entry);
}

export async function appendCanaryJournal(sql: Sql, canaryRunId: number, entry: string): Promise<void> {
  await sql.query("INSERT INTO canary_journal (canary_run_id, entry) VALUES ($1, $2)", [canaryRunId, entry]);
}
