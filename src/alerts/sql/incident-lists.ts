// What the API reads of incidents. Lists are newest first, and a cursor is the id of the last row seen.

import { PRODUCTION } from "../../model/scope.js";
import type { Sql } from "../../store/db.js";
import type { Delivery, Incident, IncidentOutcome, IncidentRun } from "../schemas.js";
import { UNDELIVERED } from "./failed-deliveries.js";
import { INCIDENT_COLUMNS, isoTime } from "./incidents.js";

interface Page {
  cursor?: number;
  limit: number;
}

export function listIncidents(
  sql: Sql,
  query: Page & { state?: Incident["state"]; agent?: string; rule?: string; run?: string; undelivered?: boolean },
): Promise<(Incident & { cursor: string })[]> {
  const { state, agent, rule, run, undelivered, cursor, limit } = query;
  return sql.query(
    `SELECT ${INCIDENT_COLUMNS}, i.id::text AS cursor FROM incidents i
     WHERE ($1::text IS NULL OR ($1 = 'open' AND resolved_at IS NULL) OR ($1 = 'resolved' AND resolved_at IS NOT NULL))
       AND ($2::text IS NULL OR agent = $2) AND ($3::text IS NULL OR rule = $3)
       AND ($4::text IS NULL OR id = ANY(ARRAY(
         SELECT m.incident_id FROM runs r JOIN incident_runs m ON m.run_pk = r.pk WHERE r.scope = $7 AND r.id = $4)))
       AND ($5::bigint IS NULL OR id < $5)
       AND ($8::boolean IS NULL OR $8 = (id IN (SELECT incident_id FROM (${UNDELIVERED}) AS u)))
     ORDER BY i.id DESC LIMIT $6`,
    [state ?? null, agent ?? null, rule ?? null, run ?? null, cursor ?? null, limit, PRODUCTION, undelivered ?? null],
  );
}

export async function findIncident(sql: Sql, id: number): Promise<Incident | undefined> {
  return (await sql.query<Incident>(`SELECT ${INCIDENT_COLUMNS} FROM incidents i WHERE id = $1`, [id]))[0];
}

export function listIncidentRuns(
  sql: Sql,
  id: number,
  query: Page & { state?: "open" | "settled" },
): Promise<(IncidentRun & { cursor: string })[]> {
  return sql.query(
    `SELECT run_id AS id, ${isoTime("added_at")} AS "addedAt", resolution, run_pk::text AS cursor,
       (SELECT review FROM runs WHERE pk = run_pk AND resolution = 'reviewed') AS decision
     FROM incident_runs
     WHERE incident_id = $1 AND ($3::bigint IS NULL OR run_pk < $3)
       AND ($2::text IS NULL OR ($2 = 'open' AND resolution IS NULL) OR ($2 = 'settled' AND resolution IS NOT NULL))
     ORDER BY run_pk DESC LIMIT $4`,
    [id, query.state ?? null, query.cursor ?? null, query.limit],
  );
}

/** The commonest first. */
export function listOutcomes(sql: Sql, id: number): Promise<IncidentOutcome[]> {
  return sql.query(
    `SELECT m.resolution, r.review AS decision, (
         SELECT actor FROM audit_entries WHERE id = (SELECT max(entry_id) FROM reviews WHERE run_pk = r.pk)) AS reviewer,
       count(*) AS runs
     FROM incident_runs m LEFT JOIN runs r ON r.pk = m.run_pk AND m.resolution = 'reviewed' AND r.review IS NOT NULL
     WHERE m.incident_id = $1 AND m.resolution IS NOT NULL GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, 2, 3 LIMIT 100`,
    [id],
  );
}

export function listDeliveries(sql: Sql, id: number, query: Page): Promise<(Delivery & { cursor: string })[]> {
  return sql.query(
    `SELECT id, receiver, type, state, attempts, last_error AS "lastError", ${isoTime("created_at")} AS "createdAt",
       ${isoTime("ended_at")} AS "endedAt", id::text AS cursor
     FROM deliveries WHERE incident_id = $1 AND ($2::bigint IS NULL OR id < $2) ORDER BY id DESC LIMIT $3`,
    [id, query.cursor ?? null, query.limit],
  );
}
