// Which traces make up which runs.

import type { Scope } from "../../model/scope.js";
import type { Sql } from "../../store/db.js";
import { lockKeys } from "../../store/lease.js";
import type { RunRow } from "./runs.js";

export type NewRun = Pick<
  RunRow,
  "scope" | "id" | "name" | "agent" | "agent_version" | "started_at" | "ended_at" | "tools" | "call_count"
>;

export interface Membership {
  runPk: number;
  traceId: string;
}

/** The runs that have one of these names or ids. The names stay locked, so two nodes cannot both make a run. */
export async function lockNames(tx: Sql, names: { scope: Scope; name: string }[]): Promise<RunRow[]> {
  if (names.length === 0) return [];
  const values = [names.map(({ scope }) => scope), names.map(({ name }) => name)];
  await lockKeys(
    tx,
    names.map(({ scope, name }) => `run ${scope} ${name}`),
  );
  return tx.query(
    `SELECT found.* FROM (SELECT DISTINCT * FROM unnest($1::text[], $2::text[])) AS n(scope, name), LATERAL (
       SELECT * FROM runs WHERE scope = n.scope AND id = n.name
       UNION ALL (SELECT * FROM runs WHERE scope = n.scope AND name = n.name AND name <> id ORDER BY pk DESC LIMIT 1000)
     ) AS found ORDER BY pk`,
    values,
  );
}

/** Gives the new runs' keys, in order. */
export async function insertRuns(tx: Sql, runs: NewRun[]): Promise<number[]> {
  if (runs.length === 0) return [];
  const rows = await tx.query<{ pk: number }>(
    `INSERT INTO runs (scope, id, name, agent, agent_version, started_at, ended_at, tools, call_count)
     SELECT * FROM json_to_recordset($1::text::json) AS r(scope text, id text, name text, agent text, agent_version text,
       started_at timestamptz, ended_at timestamptz, tools text[], call_count integer)
     RETURNING pk`,
    [JSON.stringify(runs)],
  );
  return rows.map(({ pk }) => pk);
}

/** Widens runs to cover more time. */
export async function widenRuns(tx: Sql, runs: Pick<RunRow, "pk" | "started_at" | "ended_at">[]): Promise<void> {
  if (runs.length === 0) return;
  await tx.query(
    `UPDATE runs SET started_at = least(runs.started_at, r.started_at), ended_at = greatest(runs.ended_at, r.ended_at)
     FROM json_to_recordset($1::text::json) AS r(pk bigint, started_at timestamptz, ended_at timestamptz)
     WHERE runs.pk = r.pk AND runs.pk = ANY ($2)`,
    [
      JSON.stringify(runs.map(({ pk, started_at, ended_at }) => ({ pk, started_at, ended_at }))),
      runs.map(({ pk }) => pk),
    ],
  );
}

export async function setAgent(tx: Sql, pk: number, agent: string): Promise<void> {
  await tx.query("UPDATE runs SET agent = $2 WHERE pk = $1", [pk, agent]);
}

const columnsOf = (members: Membership[]): unknown[] => [
  members.map(({ runPk }) => runPk),
  members.map(({ traceId }) => traceId),
];

export async function addMembers(tx: Sql, members: Membership[]): Promise<void> {
  if (members.length === 0) return;
  await tx.query(
    "INSERT INTO run_traces (run_pk, trace_id) SELECT * FROM unnest($1::bigint[], $2::text[]) ON CONFLICT DO NOTHING",
    columnsOf(members),
  );
}

/** Takes traces out of runs, which stay locked. Gives the runs that have no trace left. */
export async function removeMembers(tx: Sql, members: Membership[]): Promise<Set<number>> {
  if (members.length === 0) return new Set();
  const pks = members.map(({ runPk }) => runPk);
  await tx.query("SELECT FROM runs WHERE pk = ANY ($1) ORDER BY pk FOR UPDATE", [pks]);
  await tx.query(
    `DELETE FROM run_traces
     WHERE run_pk = ANY ($1) AND (run_pk, trace_id) IN (SELECT * FROM unnest($1::bigint[], $2::text[]))`,
    columnsOf(members),
  );
  const emptied = await tx.query<{ pk: number }>(
    "SELECT pk FROM unnest($1::bigint[]) AS pk WHERE NOT EXISTS (SELECT FROM run_traces WHERE run_pk = pk OFFSET 0)",
    [pks],
  );
  return new Set(emptied.map(({ pk }) => pk));
}

/** Retires runs that have lost their last trace. Gives those that are kept, pointing at their heirs, for their audit entries. */
export async function retireRuns(tx: Sql, runs: { pk: number; heirPk: number }[]): Promise<number[]> {
  const pks = runs.map(({ pk }) => pk);
  await tx.query(
    `WITH unqueued AS (DELETE FROM run_queue WHERE run_pk = ANY ($1)),
       cleared AS (DELETE FROM findings WHERE run_pk = ANY ($1))
     DELETE FROM runs WHERE pk = ANY ($1) AND NOT EXISTS (SELECT FROM audit_entries WHERE run_pk = pk OFFSET 0)`,
    [pks],
  );
  const kept = await tx.query<{ pk: number }>(
    `UPDATE runs SET merged_into = ($2::bigint[])[array_position($1::bigint[], pk)] WHERE pk = ANY ($1) RETURNING pk`,
    [pks, runs.map(({ heirPk }) => heirPk)],
  );
  return kept.map(({ pk }) => pk);
}

/** Says which spans of a trace are a run's: some, or all where `spanIds` is null. */
export async function setShares(
  tx: Sql,
  shares: (Membership & { spanIds: string[] | null; takesStrays: boolean })[],
): Promise<void> {
  if (shares.length === 0) return;
  await tx.query(
    `UPDATE run_traces t SET span_ids = s."spanIds", takes_strays = s."takesStrays"
     FROM json_to_recordset($1::text::json) AS s("runPk" bigint, "traceId" text, "spanIds" text[], "takesStrays" boolean)
     WHERE t.run_pk = ANY ($2) AND (t.run_pk, t.trace_id) = (s."runPk", s."traceId")
       AND (t.span_ids, t.takes_strays) IS DISTINCT FROM (s."spanIds", s."takesStrays")`,
    [JSON.stringify(shares), shares.map(({ runPk }) => runPk)],
  );
}
