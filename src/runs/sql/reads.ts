// Reads runs by id, and by the rows that they wrote.
import { OWN_CHANGE } from "../../evidence/changes.js";
import { PRODUCTION, type Scope } from "../../model/scope.js";
import type { Sql } from "../../store/db.js";
import { COLUMNS, type ListedRun } from "./lists.js";

/** The run with this id or, if it was merged, the run that it became. */
export async function resolveRun(sql: Sql, scope: Scope, id: string): Promise<ListedRun | undefined> {
  const [run] = await sql.query<ListedRun>(
    `WITH RECURSIVE trail (step, next) AS (
       SELECT pk, merged_into FROM runs WHERE scope = $1 AND id = $2
       UNION SELECT pk, merged_into FROM runs JOIN trail ON pk = next)
     SELECT ${COLUMNS} FROM runs WHERE pk = (SELECT step FROM trail WHERE next IS NULL)`,
    [scope, id],
  );
  return run;
}

/** Holds the runs against a new revision until the transaction ends. */
export function lockRuns(tx: Sql, scope: Scope, ids: string[]): Promise<ListedRun[]> {
  return tx.query(
    `SELECT ${COLUMNS} FROM runs WHERE scope = $1 AND id = ANY ($2::text[]) AND merged_into IS NULL
     ORDER BY pk FOR NO KEY UPDATE`,
    [scope, ids],
  );
}

export interface RowWrite {
  /** A Change, as JSON. */
  body: string;
  /** The runs of its trace: nearly always one. */
  runPks: string[];
  cursor: string;
}

/** What production runs wrote to one row, newest first. */
export function writesToRow(sql: Sql, ref: string, cursor: string | undefined, limit: number): Promise<RowWrite[]> {
  const [, microseconds = null, position = null] = /^(\d+)_(.*)$/s.exec(cursor ?? "") ?? [];
  return sql.query(
    `SELECT ${OWN_CHANGE} AS body, pks AS "runPks", (extract(epoch FROM stored_at) * 1000000)::bigint || '_' || position AS cursor
     FROM changes, LATERAL (
       SELECT array_agg(pk::text ORDER BY pk) AS pks FROM run_traces JOIN runs ON pk = run_pk
       WHERE run_traces.trace_id = changes.trace_id AND scope = $2 AND merged_into IS NULL) AS owners
     WHERE row_ref = $1 AND NOT canary AND pks IS NOT NULL
       AND ($3::text IS NULL OR (stored_at, position) < (timestamptz 'epoch' + ($3 || ' microseconds')::interval, $4::text))
     ORDER BY stored_at DESC, position DESC LIMIT $5`,
    [ref, PRODUCTION, microseconds, position, limit],
  );
}

export function runsByPk(sql: Sql, pks: string[]): Promise<ListedRun[]> {
  return sql.query(`SELECT ${COLUMNS} FROM runs WHERE pk = ANY ($1::bigint[])`, [pks]);
}

export async function traceIdsOf(sql: Sql, runPk: number): Promise<string[]> {
  const rows = await sql.query<{ id: string }>("SELECT trace_id AS id FROM run_traces WHERE run_pk = $1", [runPk]);
  return rows.map(({ id }) => id);
}
