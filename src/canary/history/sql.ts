import type { Sql } from "../../store/db.js";
import type { CanaryKind, CanaryResult, CanaryRun, GridCell, GridRow } from "./schema.js";

interface RunRow extends Omit<CanaryRun, "dueAt" | "startedAt" | "finishedAt" | "summary"> {
  dueAt: Date;
  startedAt: Date;
  finishedAt: Date | null;
  summary: string | null;
}

export interface CanaryRunFilter {
  id?: number;
  kind?: CanaryKind;
  beforeId?: number;
  finished?: boolean;
  limit: number;
}

/** Newest first. */
export async function listCanaryRuns(db: Sql, filter: CanaryRunFilter): Promise<CanaryRun[]> {
  const rows = await db.query<RunRow>(
    `SELECT id, kind, suite, status, stage, message, scope, summary,
            due_at AS "dueAt", started_at AS "startedAt", finished_at AS "finishedAt"
     FROM canary_runs
     WHERE ($1::bigint IS NULL OR id = $1) AND ($2::text IS NULL OR kind = $2) AND ($3::bigint IS NULL OR id < $3)
       AND (NOT $4 OR finished_at IS NOT NULL)
     ORDER BY id DESC LIMIT $5`,
    [filter.id ?? null, filter.kind ?? null, filter.beforeId ?? null, filter.finished ?? false, filter.limit],
  );
  return rows.map((row) => ({
    ...row,
    dueAt: row.dueAt.toISOString(),
    startedAt: row.startedAt.toISOString(),
    finishedAt: row.finishedAt?.toISOString() ?? null,
    summary: row.summary === null ? null : JSON.parse(row.summary),
  }));
}

export interface CanaryAge {
  kind: CanaryKind;
  finishedAt: Date;
  /** Of the run that finished last. */
  green: boolean;
  greenAt: Date | null;
}

/** When each kind of canary last finished, and when it was last green. */
export function canaryAges(db: Sql): Promise<CanaryAge[]> {
  return db.query<CanaryAge>(
    `SELECT kind, max(finished_at) AS "finishedAt", (array_agg(status ORDER BY finished_at DESC))[1] = 'green' AS green,
            max(finished_at) FILTER (WHERE status = 'green') AS "greenAt"
     FROM canary_runs WHERE finished_at IS NOT NULL GROUP BY kind`,
  );
}

export function listCanaryResults(
  db: Sql,
  canaryRunId: number,
  filter: { outcome?: CanaryResult["outcome"]; task?: string; domain?: string; after?: number; limit: number },
): Promise<(CanaryResult & { position: number })[]> {
  return db.query(
    `SELECT position, task, domain, label, outcome, real_date AS "realDate", run_id AS "runId", detail
     FROM canary_results
     WHERE canary_run_id = $1 AND position > $2 AND ($3::text IS NULL OR outcome = $3) AND ($4::text IS NULL OR task = $4)
       AND ($6::text IS NULL OR domain = $6)
     ORDER BY position LIMIT $5`,
    [canaryRunId, filter.after ?? 0, filter.outcome ?? null, filter.task ?? null, filter.limit, filter.domain ?? null],
  );
}

/** A row for each task of the given canary runs, in the order of task ids. */
export async function canaryGrid(
  db: Sql,
  canaryRunIds: number[],
  filter: { domain?: string; failing: boolean; after?: string; limit: number },
): Promise<GridRow[]> {
  const rows = await db.query<Omit<GridRow, "cells"> & { cells: Record<number, GridCell> }>(
    `WITH cells AS (
       SELECT task, canary_run_id, min(domain) AS domain, bool_or(real_date) AS real_date,
              bool_or(outcome <> 'pass') AS failing,
              json_build_object(
                'total', count(*),
                'passed', count(*) FILTER (WHERE outcome = 'pass'),
                'errors', count(*) FILTER (WHERE outcome = 'error'),
                'runId', (array_agg(run_id ORDER BY outcome <> 'fail', outcome = 'pass', position))[1],
                'detail', (array_agg(detail ORDER BY outcome <> 'fail', outcome = 'pass', position))[1]) AS cell
       FROM canary_results
       WHERE canary_run_id = ANY ($1::bigint[]) AND ($2::text IS NULL OR domain = $2) AND ($3::text IS NULL OR task > $3)
       GROUP BY task, canary_run_id)
     SELECT task, min(domain) AS domain, bool_or(real_date) AS "realDate", json_object_agg(canary_run_id, cell) AS cells
     FROM cells GROUP BY task HAVING NOT $4 OR bool_or(failing) ORDER BY task LIMIT $5`,
    [canaryRunIds, filter.domain ?? null, filter.after ?? null, filter.failing, filter.limit],
  );
  return rows.map((row) => ({ ...row, cells: canaryRunIds.map((id) => row.cells[id] ?? null) }));
}
