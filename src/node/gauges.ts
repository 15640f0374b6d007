// The state of the store, for metrics and for the monitor's watch on itself.
import { PRODUCTION } from "../model/scope.js";
import { stillBroken } from "../runs/sql/rule-versions.js";
import type { Sql } from "../store/db.js";

export interface StoreGauges {
  unpublishedVerdicts: number;
  brokenRules: number;
  openIncidents: number;
  openNotices: number;
  /** Null with no recent run. */
  unjudgedRatio: number | null;
}

export async function readGauges(sql: Sql, rulesVersion: string): Promise<StoreGauges> {
  const [gauges] = await sql.query<StoreGauges>(
    `SELECT (SELECT count(*) FROM verdict_outbox) AS "unpublishedVerdicts",
       (SELECT count(*) FROM (${stillBroken("$2")}) AS broken) AS "brokenRules",
       (SELECT count(*) FROM incidents WHERE resolved_at IS NULL AND kind = 'runs') AS "openIncidents",
       (SELECT count(*) FROM incidents WHERE resolved_at IS NULL AND kind = 'notice') AS "openNotices",
       (SELECT avg((verdict IN ('inconclusive', 'unchecked'))::int)::float8 FROM (
          SELECT verdict FROM runs
          WHERE scope = $1 AND started_at > now() - interval '1 hour' AND verdict <> 'pending' AND merged_into IS NULL
          ORDER BY started_at DESC LIMIT 10000) AS recent) AS "unjudgedRatio"`,
    [PRODUCTION, rulesVersion],
  );
  return gauges as StoreGauges;
}

export function readOutboxes(
  sql: Sql,
  receivers: string[],
): Promise<{ receiver: string; messages: number; oldestSeconds: number }[]> {
  return sql.query(
    `SELECT name AS receiver, count(d.id) AS messages,
       coalesce(extract(epoch FROM now() - min(created_at)), 0)::float8 AS "oldestSeconds"
     FROM unnest($1::text[]) AS name LEFT JOIN deliveries d ON d.receiver = name AND d.state = 'pending' GROUP BY 1`,
    [receivers],
  );
}

/** Whether an agent has started no run for this long, in a store that is older than that. */
export async function isQuiet(sql: Sql, agent: string, forMs: number): Promise<boolean> {
  const rows = await sql.query(
    `SELECT FROM writewatch_migrations HAVING min(applied_at) < now() - $3 * interval '1 ms' AND (
       SELECT pk FROM runs WHERE scope = $1 AND agent = $2 AND started_at > now() - $3 * interval '1 ms'
       ORDER BY started_at DESC LIMIT 1) IS NULL`,
    [PRODUCTION, agent, forMs],
  );
  return rows.length > 0;
}
