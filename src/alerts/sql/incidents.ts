import type { Sql } from "../../store/db.js";
import { lockKeys } from "../../store/lease.js";
import type { Cause, Incident, Resolution } from "../schemas.js";

/** An incident, with what its receivers have heard of it. */
export interface TrackedIncident extends Incident {
  key: string;
  paged: string[];
  silenced: boolean;
  announcedRunCount: number;
  sinceAnnouncedMs: number;
  sinceRepeatedMs: number;
}

/** SQL for a timestamp as the API writes it. */
export function isoTime(column: string): string {
  return `to_char(${column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;
}

/** The columns of an `Incident`, from `incidents i`. */
export const INCIDENT_COLUMNS = `i.id, i.kind, i.agent, i.rule, i.severity,
  CASE WHEN i.resolved_at IS NULL THEN 'open' ELSE 'resolved' END AS state, i.message, i.link,
  i.run_count AS "runCount", i.open_run_count AS "openRunCount", ${isoTime("i.opened_at")} AS "openedAt",
  ${isoTime("i.last_failed_at")} AS "lastFailedAt", ${isoTime("i.resolved_at")} AS "resolvedAt", i.resolution,
  i.resolved_by AS "resolvedBy", i.decision`;

const TRACKED = `${INCIDENT_COLUMNS}, i.key, i.paged, i.silenced, i.announced_run_count AS "announcedRunCount",
  extract(epoch FROM clock_timestamp() - i.announced_at)::float8 * 1000 AS "sinceAnnouncedMs",
  extract(epoch FROM clock_timestamp() - i.repeated_at)::float8 * 1000 AS "sinceRepeatedMs"`;

export type NewIncident = Pick<Incident, "kind" | "agent" | "rule" | "severity"> &
  Partial<Pick<Incident, "message" | "link">> & { key: string };

/** Locks keys until the transaction ends, in an order that all nodes share. A key needs no incident yet. */
export async function lockIncidentKeys(tx: Sql, keys: string[]): Promise<void> {
  await lockKeys(
    tx,
    keys.map((key) => `incident ${key}`),
  );
}

/** Locks the key of an incident that exists, and gives it. */
export async function lockIncident(tx: Sql, id: number): Promise<TrackedIncident> {
  const read = async (): Promise<TrackedIncident> =>
    (await tx.query<TrackedIncident>(`SELECT ${TRACKED} FROM incidents i WHERE id = $1`, [id]))[0] as TrackedIncident;
  await lockIncidentKeys(tx, [(await read()).key]);
  return read();
}

/** The open incidents with these keys, or all of them. */
export function openIncidents(sql: Sql, keys?: string[]): Promise<TrackedIncident[]> {
  return sql.query(
    `SELECT ${TRACKED} FROM incidents i WHERE resolved_at IS NULL AND ($1::text[] IS NULL OR key = ANY($1))`,
    [keys ?? null],
  );
}

/** Opens those that are not open, and gives them all. The caller holds their keys. */
export async function ensureIncidents(tx: Sql, wanted: NewIncident[]): Promise<TrackedIncident[]> {
  const byKey = new Map(wanted.map((incident) => [incident.key, incident]));
  const open = await openIncidents(tx, [...byKey.keys()]);
  for (const { key } of open) byKey.delete(key);
  if (byKey.size === 0) return open;
  const opened = await tx.query<TrackedIncident>(
    `INSERT INTO incidents AS i (key, kind, agent, rule, severity, message, link)
     SELECT * FROM json_to_recordset($1::text::json)
       AS n(key text, kind text, agent text, rule text, severity text, message text, link text)
     RETURNING ${TRACKED}`,
    [JSON.stringify([...byKey.values()])],
  );
  return [...open, ...opened];
}

export async function rewordNotice(tx: Sql, id: number, message: string, link: string | null): Promise<void> {
  await tx.query("UPDATE incidents SET message = $2, link = $3, last_failed_at = now() WHERE id = $1", [
    id,
    message,
    link,
  ]);
}

export const resolutionOf = (cause: Cause): Resolution => (typeof cause === "string" ? cause : "reviewed");

/** Resolves those of the incidents that have no open run, and gives them. */
export function resolveIncidents(tx: Sql, ids: number[], cause: Cause): Promise<TrackedIncident[]> {
  const review = typeof cause === "string" ? undefined : cause;
  return tx.query(
    `UPDATE incidents i SET resolved_at = clock_timestamp(), resolution = $2, resolved_by = $3, decision = $4
     WHERE id = ANY($1::bigint[]) AND resolved_at IS NULL AND open_run_count = 0 RETURNING ${TRACKED}`,
    [ids, resolutionOf(cause), review?.actor ?? null, review?.decision ?? null],
  );
}

export interface Announcement {
  id: number;
  paged: string[];
  silenced: boolean;
  /** Whether every receiver now has the current count. */
  counted: boolean;
  repeated: boolean;
}

export async function markAnnounced(tx: Sql, announcements: Announcement[]): Promise<void> {
  await tx.query(
    `UPDATE incidents i SET paged = a.paged, silenced = a.silenced,
       announced_run_count = CASE WHEN a.counted THEN run_count ELSE announced_run_count END,
       announced_at = CASE WHEN a.counted THEN clock_timestamp() ELSE announced_at END,
       repeated_at = CASE WHEN a.repeated THEN clock_timestamp() ELSE repeated_at END
     FROM json_to_recordset($1::text::json) AS a(id bigint, paged text[], silenced boolean, counted boolean, repeated boolean)
     WHERE i.id = a.id`,
    [JSON.stringify(announcements)],
  );
}
