// Taking out what was learned. A learned contract may hold a value that all of a tool's calls wrote.
import { PRODUCTION } from "../../model/scope.js";
import type { Sql } from "../../store/db.js";
import { holds, type Needle } from "./erasure.js";
import { countOf } from "./expiry.js";

const runsOfAgent = (table: string): string => `SELECT FROM runs WHERE scope = $1 AND agent = ${table}.agent`;

/** A learned set stays for as long as a run that may name it does. The day allows for a sender's clock. */
export async function expireLearning(tx: Sql, before: Date): Promise<void> {
  await tx.query(`DELETE FROM learning WHERE learned_at < $2 AND NOT EXISTS (${runsOfAgent("learning")})`, [
    PRODUCTION,
    before,
  ]);
  await tx.query(
    `DELETE FROM learned_sets s
     WHERE (replaced_at < $2 OR NOT EXISTS (SELECT FROM learning WHERE agent = s.agent))
       AND NOT EXISTS (${runsOfAgent("s")} AND started_at < coalesce(replaced_at + interval '1 day', 'infinity'))`,
    [PRODUCTION, before],
  );
  await tx.query("DELETE FROM agent_tools WHERE greatest(offered_at, called_at) < $1", [before]);
  await tx.query("DELETE FROM rule_days WHERE day < ($1::timestamptz AT TIME ZONE 'UTC')::date", [before]);
}

/** Deletes the learned sets that hold a value. Every agent is learned again after an erasure, from the runs that are left. */
export async function eraseLearned(tx: Sql, needle: Needle): Promise<number> {
  await tx.query("SELECT FROM learning ORDER BY agent FOR UPDATE");
  await tx.query(
    `UPDATE learning l SET version = NULL, tools = NULL, sample = NULL WHERE ${holds("tools")}
       OR EXISTS (SELECT FROM learned_sets WHERE (version, agent) = (l.version, l.agent) AND ${holds("body")})`,
    needle,
  );
  return countOf(tx, `DELETE FROM learned_sets WHERE ${holds("body")}`, needle);
}
