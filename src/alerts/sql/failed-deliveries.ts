// Which messages have not reached their receivers.

import type { Sql } from "../../store/db.js";
import type { DeliveryFailure, ReceiverHealth } from "../schemas.js";
import { isoTime } from "./incidents.js";

const HAS_FAILED = "state IN ('pending', 'failed') AND last_error IS NOT NULL";

/** The columns of a `DeliveryFailure`. */
const FAILURE = `${isoTime("coalesce(ended_at, created_at)")} AS at, last_error AS error, state = 'failed' AS "givenUp"`;

/** For each incident and receiver, the latest delivery that failed, unless a later one got through or took its place. */
export const UNDELIVERED = `SELECT * FROM (
    SELECT DISTINCT ON (incident_id, receiver) id, incident_id, receiver, ${FAILURE} FROM deliveries
    WHERE ${HAS_FAILED} AND incident_id IS NOT NULL ORDER BY incident_id, receiver, id DESC) AS latest
  WHERE NOT EXISTS (
    SELECT FROM deliveries d WHERE d.incident_id = latest.incident_id AND d.id > latest.id
      AND d.receiver = latest.receiver
      AND (d.state = 'delivered' OR (d.state = 'pending' AND latest."givenUp")))`;

export function undeliveredOf(
  sql: Sql,
  incidentIds: number[],
): Promise<(DeliveryFailure & { incidentId: number; receiver: string })[]> {
  return sql.query(
    `SELECT incident_id AS "incidentId", receiver, at, error, "givenUp" FROM (${UNDELIVERED}) AS u
     WHERE incident_id = ANY($1::bigint[]) ORDER BY receiver`,
    [incidentIds],
  );
}

/** In the order of the receivers. A message that is still being tried counts as the latest failure. */
export function healthOf(sql: Sql, receivers: { name: string; type: string }[]): Promise<ReceiverHealth[]> {
  return sql.query(
    `SELECT r.name, r.type, ${isoTime("taken.ended_at")} AS "deliveredAt",
       (SELECT to_json(f) FROM (
          SELECT ${FAILURE} FROM deliveries
          WHERE receiver = r.name AND ${HAS_FAILED} AND coalesce(ended_at > taken.ended_at, true)
          ORDER BY ended_at DESC NULLS FIRST, id LIMIT 1) AS f) AS failure,
       (SELECT count(*) FROM (${UNDELIVERED}) AS u JOIN incidents i ON i.id = u.incident_id
        WHERE u.receiver = r.name AND i.resolved_at IS NULL) AS "undeliveredIncidents"
     FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS r(name, type, place) LEFT JOIN LATERAL (
       SELECT ended_at FROM deliveries WHERE receiver = r.name AND state = 'delivered' AND ended_at IS NOT NULL
       ORDER BY ended_at DESC LIMIT 1) AS taken ON true
     ORDER BY place`,
    [receivers.map(({ name }) => name), receivers.map(({ type }) => type)],
  );
}
