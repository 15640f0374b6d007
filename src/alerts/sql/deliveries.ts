import type { Sql } from "../../store/db.js";
import { LEASE_IS_FREE, leaseEnd, nextInQueue } from "../../store/lease.js";
import type { MessageType } from "../schemas.js";

export interface NewDelivery {
  receiver: string;
  type: MessageType;
  incidentId: number;
  /** JSON of the incident as it is now. */
  incident: string;
  runPk?: number;
  page?: string;
}

export interface ClaimedDelivery {
  id: number;
  incidentId: number | null;
  messageId: string;
  type: MessageType;
  /** Null in a message about an approval, which `page` then holds. */
  incident: string | null;
  page: string | null;
  attempts: number;
  createdAt: Date;
  ageMs: number;
}

export interface Attempt {
  id: number;
  attempts: number;
  state: "pending" | "delivered" | "failed";
  error?: string;
  retryInMs?: number;
}

/** Queues messages. A new update or repeat replaces one that is still waiting, so an outage ends in no flood. */
export async function queueDeliveries(tx: Sql, deliveries: NewDelivery[]): Promise<void> {
  if (deliveries.length === 0) return;
  await tx.query(
    `WITH given AS (
       SELECT * FROM json_to_recordset($1::text::json)
         AS d(receiver text, type text, "incidentId" bigint, incident text, "runPk" bigint, page text)),
     replaced AS (
       DELETE FROM deliveries WHERE id IN (
         SELECT d.id FROM deliveries d JOIN given g ON (d.receiver, d.incident_id, d.type) = (g.receiver, g."incidentId", g.type)
         WHERE g.type IN ('incident.updated', 'incident.repeated') AND d.state = 'pending' AND d.type <> 'run.failed'
           AND ${LEASE_IS_FREE}
         FOR UPDATE OF d SKIP LOCKED))
     INSERT INTO deliveries (receiver, type, incident_id, incident, run_pk, page) SELECT * FROM given`,
    [JSON.stringify(deliveries)],
  );
}

/**
 * Takes back the pages that wait for silenced incidents, but for those in flight, and gives them. A run's own message
 * stays while another of its incidents is not silenced.
 */
export function withholdPages(
  sql: Sql,
  incidentIds: number[],
): Promise<Pick<NewDelivery, "incidentId" | "receiver" | "type">[]> {
  return sql.query(
    `UPDATE deliveries d SET state = 'withheld', ended_at = now(), incident = NULL, page = NULL
     WHERE incident_id = ANY(ARRAY(SELECT id FROM incidents WHERE id = ANY($1::bigint[]) AND silenced))
       AND state = 'pending' AND ${LEASE_IS_FREE} AND type NOT IN ('incident.silenced', 'incident.resolved')
       AND (type <> 'run.failed' OR NOT EXISTS (
         SELECT FROM incident_runs r JOIN incidents i ON i.id = r.incident_id WHERE r.run_pk = d.run_pk AND NOT i.silenced))
     RETURNING incident_id AS "incidentId", receiver, type`,
    [incidentIds],
  );
}

/** The last message about an incident that a receiver took. */
export async function lastDelivered(sql: Sql, incidentId: number, receiver: string): Promise<MessageType | undefined> {
  const [last] = await sql.query<{ type: MessageType }>(
    "SELECT type FROM deliveries WHERE incident_id = $1 AND receiver = $2 AND state = 'delivered' ORDER BY id DESC LIMIT 1",
    [incidentId, receiver],
  );
  return last?.type;
}

export async function queueApprovalDeliveries<Notice extends { id: string }>(
  tx: Sql,
  receivers: string[],
  type: MessageType,
  notice: Notice,
): Promise<void> {
  if (receivers.length === 0) return;
  await tx.query("INSERT INTO deliveries (receiver, type, approval_id, page) SELECT unnest($1::text[]), $2, $3, $4", [
    receivers,
    type,
    notice.id,
    JSON.stringify(notice),
  ]);
}

export async function dropApprovalDeliveries(tx: Sql, approvalId: string): Promise<void> {
  await tx.query("DELETE FROM deliveries WHERE approval_id = $1 AND state = 'pending'", [approvalId]);
}

/**
 * Leases the messages that are due. An incident's messages go one at a time, in order: they were queued under
 * its lock, so their ids are the order of their commits.
 */
export function claimDeliveries(
  sql: Sql,
  receiver: string,
  limit: number,
  leaseMs: number,
): Promise<ClaimedDelivery[]> {
  const due = nextInQueue({
    select: "id",
    from: "deliveries d",
    where: `receiver = $1 AND state = 'pending' AND due_at <= now() AND (type = 'run.failed' OR NOT EXISTS (
      SELECT FROM deliveries e WHERE e.receiver = d.receiver AND e.incident_id = d.incident_id AND e.id < d.id
        AND e.state = 'pending' AND e.type <> 'run.failed'))`,
    orderBy: "due_at",
    limit: "$2",
  });
  return sql.query(
    `WITH due AS MATERIALIZED (${due})
     UPDATE deliveries SET attempts = attempts + 1, due_at = ${leaseEnd(leaseMs)}, leased_until = ${leaseEnd(leaseMs)}
     WHERE id = ANY(ARRAY(SELECT id FROM due))
     RETURNING id, incident_id AS "incidentId", message_id AS "messageId", type, incident, page, attempts, created_at AS "createdAt",
       extract(epoch FROM now() - created_at)::float8 * 1000 AS "ageMs"`,
    [receiver, limit],
  );
}

/** Records how attempts ended, unless a later attempt has the lease. An ended delivery keeps no content. */
export async function finishAttempts(sql: Sql, attempts: Attempt[]): Promise<void> {
  await sql.query(
    `UPDATE deliveries d SET state = a.state, last_error = a.error, leased_until = NULL,
       due_at = now() + coalesce(a."retryInMs", 0) * interval '1 ms',
       ended_at = CASE WHEN a.state <> 'pending' THEN now() END,
       incident = CASE WHEN a.state = 'pending' THEN d.incident END,
       page = CASE WHEN a.state = 'pending' THEN d.page END
     FROM json_to_recordset($1::text::json) AS a(id bigint, attempts integer, state text, error text, "retryInMs" float8)
     WHERE d.id = a.id AND d.attempts = a.attempts AND d.state = 'pending'`,
    [JSON.stringify(attempts)],
  );
}

/**
 * Deletes ended deliveries past their time, and old messages for receivers that are no longer in the settings.
 * Repeats are no history worth keeping, so only the latest stays; looking back an hour for them keeps this cheap.
 */
export async function pruneDeliveries(sql: Sql, keepMs: number, receivers: string[], giveUpMs: number): Promise<void> {
  await sql.query(
    `DELETE FROM deliveries WHERE id IN (
       SELECT id FROM deliveries d
       WHERE ended_at < now() - $1 * interval '1 ms'
         OR (type = 'incident.repeated' AND ended_at > now() - interval '1 hour' AND EXISTS (
           SELECT FROM deliveries e WHERE (e.incident_id, e.receiver, e.type) = (d.incident_id, d.receiver, d.type)
             AND e.id > d.id AND e.state IN ('delivered', d.state)))
         OR (state = 'pending' AND receiver <> ALL($2::text[]) AND created_at < now() - $3 * interval '1 ms')
       LIMIT 100000 FOR UPDATE SKIP LOCKED)`,
    [keepMs, receivers, giveUpMs],
  );
}

/** Takes runs out of the outbox. A message about an incident is still sent, without the run. */
export async function forgetDeliveries(tx: Sql, runPks: number[]): Promise<void> {
  await tx.query("DELETE FROM deliveries WHERE run_pk = ANY($1::bigint[]) AND type = 'run.failed'", [runPks]);
  await tx.query(
    // An answer may echo the message, so only its status stays.
    `UPDATE deliveries SET run_pk = NULL, page = NULL, last_error = regexp_replace(last_error, '^(HTTP \\d+) .*', '\\1')
     WHERE run_pk = ANY($1::bigint[])`,
    [runPks],
  );
}
