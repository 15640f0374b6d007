import type { Scope } from "../../model/scope.js";
import type { Outcome } from "../../model/verdict.js";
import { type Sql, storable } from "../../store/db.js";

export interface RunRow {
  pk: number;
  scope: Scope;
  id: string;
  name: string;
  agent: string;
  agent_version: string | null;
  started_at: Date;
  ended_at: Date;
  tools: string[];
  call_count: number;
  change_count: number;
  verdict: Outcome;
  silent: boolean;
  revision: number;
  entry_id: number | null;
  judged_at: Date | null;
  fingerprint: string | null;
  settled_version: string | null;
  merged_into: number | null;
  /** Its spans have expired or were erased, so late evidence cannot join it. */
  archived: boolean;
}

export async function findRun(sql: Sql, scope: Scope, id: string): Promise<RunRow | undefined> {
  const rows = await sql.query<RunRow>("SELECT * FROM runs WHERE scope = $1 AND id = $2", [scope, id].map(storable));
  return rows[0];
}

export function runsOfTraces(sql: Sql, traceIds: string[]): Promise<(RunRow & { trace_id: string })[]> {
  return sql.query(
    `SELECT t.id AS trace_id, runs.* FROM unnest($1::text[]) AS t(id),
       LATERAL (SELECT * FROM runs WHERE pk = ANY (ARRAY(SELECT run_pk FROM run_traces WHERE trace_id = t.id)) OFFSET 0) AS runs`,
    [traceIds],
  );
}

/** How much evidence a run's traces hold. Evidence is only ever added, so counts tell its versions apart. */
export interface RunSize {
  pk: number;
  traceIds: string[];
  spans: number;
  changes: number;
  bytes: number;
  /** By the store's clock. Zero where there is none. */
  lastSpanAtMs: number;
  lastChangeAtMs: number;
}

export function evidenceVersion({ traceIds, spans, changes }: RunSize): string {
  return `${traceIds.length}/${spans}/${changes}`;
}

export async function measureRuns(sql: Sql, pks: number[]): Promise<Map<number, RunSize>> {
  const rows = await sql.query<RunSize>(
    `SELECT run_pk AS pk, array_agg(trace_id ORDER BY trace_id) AS "traceIds",
       sum(s.count)::float8 AS spans, sum(c.count)::float8 AS changes,
       sum(coalesce(s.bytes, 0) + coalesce(c.bytes, 0))::float8 AS bytes,
       coalesce(extract(epoch FROM max(s.last))::float8 * 1000, 0) AS "lastSpanAtMs",
       coalesce(extract(epoch FROM max(c.last))::float8 * 1000, 0) AS "lastChangeAtMs"
     FROM run_traces t,
       LATERAL (SELECT count(*), sum(octet_length(body)) AS bytes, max(stored_at) AS last FROM spans WHERE trace_id = t.trace_id) s,
       LATERAL (SELECT count(*), sum(octet_length(body)) AS bytes, max(stored_at) AS last FROM changes WHERE trace_id = t.trace_id) c
     WHERE run_pk = ANY ($1) GROUP BY run_pk`,
    [pks],
  );
  return new Map(rows.map((row) => [row.pk, row]));
}
