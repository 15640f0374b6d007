import type { Sql } from "../../store/db.js";
import type { Resolution } from "../schemas.js";

/** A run's place in an incident. */
export interface Membership {
  incidentId: number;
  key: string;
  runPk: number;
  cells: string[];
  resolution: Resolution | null;
}

export interface NewMembership extends Pick<Membership, "incidentId" | "runPk" | "cells"> {
  runId: string;
  page: string;
}

export async function membershipsOf(sql: Sql, runPks: number[]): Promise<Membership[]> {
  if (runPks.length === 0) return [];
  return sql.query(
    `SELECT r.incident_id AS "incidentId", i.key, r.run_pk AS "runPk", r.cells, r.resolution
     FROM incident_runs r JOIN incidents i ON i.id = r.incident_id WHERE r.run_pk = ANY($1::bigint[])`,
    [runPks],
  );
}

/** Puts runs into incidents, or back into them, and counts them. */
export async function addMemberships(tx: Sql, members: NewMembership[]): Promise<void> {
  await tx.query(
    `WITH given AS (
       SELECT * FROM json_to_recordset($1::text::json)
         AS m("incidentId" bigint, "runPk" bigint, "runId" text, cells text[], page text)),
     added AS (
       INSERT INTO incident_runs (incident_id, run_pk, run_id, cells, page) SELECT * FROM given
       ON CONFLICT (incident_id, run_pk) DO UPDATE SET cells = excluded.cells, page = excluded.page, resolution = NULL),
     counts AS (
       SELECT g."incidentId" AS id, count(*) FILTER (WHERE old.run_pk IS NULL) AS fresh,
         count(*) FILTER (WHERE old.run_pk IS NULL OR old.resolution IS NOT NULL) AS opened
       FROM given g LEFT JOIN incident_runs old ON old.incident_id = g."incidentId" AND old.run_pk = g."runPk"
       GROUP BY 1)
     UPDATE incidents i
     SET run_count = run_count + fresh, open_run_count = open_run_count + opened, last_failed_at = clock_timestamp()
     FROM counts WHERE i.id = counts.id`,
    [JSON.stringify(members)],
  );
}

export async function settleMemberships(tx: Sql, members: Membership[], resolution: Resolution): Promise<void> {
  await tx.query(
    `WITH settled AS (
       UPDATE incident_runs r SET resolution = $3, page = NULL
       FROM unnest($1::bigint[], $2::bigint[]) AS m(incident_id, run_pk)
       WHERE r.incident_id = m.incident_id AND r.run_pk = m.run_pk AND r.resolution IS NULL
       RETURNING r.incident_id)
     UPDATE incidents i SET open_run_count = open_run_count - counts.runs
     FROM (SELECT incident_id, count(*) AS runs FROM settled GROUP BY 1) AS counts WHERE i.id = counts.incident_id`,
    [members.map(({ incidentId }) => incidentId), members.map(({ runPk }) => runPk), resolution],
  );
}

export async function deleteMemberships(tx: Sql, runPks: number[]): Promise<void> {
  await tx.query("DELETE FROM incident_runs WHERE run_pk = ANY($1::bigint[])", [runPks]);
}

/** The latest open run of each incident that has one. */
export async function examplesOf(sql: Sql, ids: number[]): Promise<Map<number, { runPk: number; page: string }>> {
  const rows = await sql.query<{ id: number; runPk: number; page: string }>(
    `SELECT id, run_pk AS "runPk", page FROM unnest($1::bigint[]) AS id, LATERAL (
       SELECT run_pk, page FROM incident_runs WHERE incident_id = id AND resolution IS NULL
       ORDER BY run_pk DESC LIMIT 1) AS latest`,
    [ids],
  );
  return new Map(rows.map(({ id, ...example }) => [id, example]));
}
