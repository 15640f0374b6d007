import type { Sql } from "../../store/db.js";

/** An auditor may read a store that an earlier release still runs on. */
export async function keepsLearnedSets(sql: Sql): Promise<boolean> {
  return (await sql.query("SELECT WHERE to_regclass('learned_sets') IS NOT NULL")).length > 0;
}

export async function hasLearnedSets(sql: Sql): Promise<boolean> {
  return (await keepsLearnedSets(sql)) && (await sql.query("SELECT FROM learned_sets LIMIT 1")).length > 0;
}

/** The JSON of a learned set, unless it was erased. */
export async function learnedSetOf(sql: Sql, version: string): Promise<string | undefined> {
  const [row] = await sql.query<{ body: string }>(
    "SELECT body FROM learned_sets WHERE version = $1 ORDER BY agent LIMIT 1",
    [version],
  );
  return row?.body;
}
