import { PRODUCTION } from "../../model/scope.js";
import type { Sql } from "../../store/db.js";

/** Starts a receiver's next period where its last has ended, and gives the start of that one. One node gets it. */
export async function closePeriod(tx: Sql, receiver: string, everyMs: number): Promise<Date | undefined> {
  await tx.query("INSERT INTO digests (receiver) VALUES ($1) ON CONFLICT DO NOTHING", [receiver]);
  const [ended] = await tx.query<{ since: Date }>(
    `UPDATE digests SET through = now() FROM (
       SELECT through AS since FROM digests WHERE receiver = $1 AND through <= now() - $2 * interval '1 ms'
       FOR UPDATE SKIP LOCKED) AS ended
     WHERE receiver = $1 RETURNING since`,
    [receiver, everyMs],
  );
  return ended?.since;
}

/** Notes the digest that is now open at a receiver, or that none is, and gives the one that was. Both are JSON. */
export async function swapOpenDigest(tx: Sql, receiver: string, digest: string | null): Promise<string | undefined> {
  const [before] = await tx.query<{ digest: string | null }>(
    "SELECT open_digest AS digest FROM digests WHERE receiver = $1 FOR UPDATE",
    [receiver],
  );
  await tx.query("UPDATE digests SET open_digest = $2 WHERE receiver = $1", [receiver, digest]);
  return before?.digest ?? undefined;
}

/** Whether a receiver has an open digest that nobody has looked into for this long. One node is told so. */
export async function claimDigestCheck(tx: Sql, receiver: string, everyMs: number): Promise<boolean> {
  const due = await tx.query(
    `UPDATE digests SET checked_at = now()
     WHERE receiver = $1 AND open_digest IS NOT NULL AND checked_at <= now() - $2 * interval '1 ms' RETURNING receiver`,
    [receiver, everyMs],
  );
  return due.length > 0;
}

/** The unreviewed suspects of one agent that have findings of the same rules. */
export interface SuspectGroup {
  agent: string;
  rules: string[];
  runs: number;
  /** Those that were judged since the last digest. */
  fresh: number;
}

export function waitingSuspects(sql: Sql, since: Date): Promise<SuspectGroup[]> {
  return sql.query(
    `SELECT agent, ARRAY(SELECT DISTINCT rule FROM findings WHERE run_pk = pk ORDER BY rule) AS rules,
       count(*) AS runs, count(*) FILTER (WHERE judged_at >= $2) AS fresh
     FROM runs WHERE suspect AND scope = $1 AND review IS NULL AND merged_into IS NULL GROUP BY 1, 2`,
    [PRODUCTION, since],
  );
}
