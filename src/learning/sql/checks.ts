// Which checks are turned off, and how reviewers found each.
import { PRODUCTION } from "../../model/scope.js";
import type { Sql } from "../../store/db.js";

export async function switchedOff(sql: Sql): Promise<string[]> {
  return (await sql.query<{ rule: string }>("SELECT rule FROM checks_off")).map(({ rule }) => rule);
}

/** False where the switch stood that way already. */
export async function setSwitch(tx: Sql, rule: string, off: boolean): Promise<boolean> {
  const change = off
    ? "INSERT INTO checks_off VALUES ($1) ON CONFLICT DO NOTHING"
    : "DELETE FROM checks_off WHERE rule = $1";
  return (await tx.query(`${change} RETURNING rule`, [rule])).length > 0;
}

export interface CheckHits {
  agent: string;
  rule: string;
  hits: number;
  confirmed: number;
  falseAlarms: number;
}

/** Counts runs, not findings. */
export function countCheckHits(sql: Sql, from: Date): Promise<CheckHits[]> {
  return sql.query(
    `SELECT agent, rule, count(*) AS hits, count(*) FILTER (WHERE review <> 'false_alarm') AS confirmed,
       count(*) FILTER (WHERE review = 'false_alarm') AS "falseAlarms"
     FROM runs, LATERAL (SELECT DISTINCT rule FROM findings WHERE run_pk = pk) AS found
     WHERE suspect AND scope = $1 AND started_at >= $2 AND merged_into IS NULL GROUP BY agent, rule`,
    [PRODUCTION, from],
  );
}
