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

export function runsOfTraces(
  sql: Sql,
  traceIds: string[],
): Promise<(RunRow & { trace_id: string; shared: boolean })[]> {
  return sql.query(
    `SELECT t.id AS trace_id, member.shared, runs.* FROM unnest($1::text[]) AS t(id),
       LATERAL (SELECT run_pk, span_ids IS NOT NULL AS shared FROM run_traces WHERE trace_id = t.id OFFSET 0) AS member,
       LATERAL (SELECT * FROM runs WHERE pk = member.run_pk OFFSET 0) AS runs`,
    [traceIds],
  );
}
