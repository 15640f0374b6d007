// Canary cases keep a copy of a run's evidence after the run has expired, so erasure looks for them by themselves.
import type { Evidence } from "../../model/evidence.js";
import type { Sql } from "../../store/db.js";
import { holds, type Needle } from "./erasure.js";
import { countOf, pksOf } from "./expiry.js";

/** The store of an earlier release has none, and is erased from as it is. */
async function keepsCases(sql: Sql): Promise<boolean> {
  return (await sql.query("SELECT WHERE to_regclass('canary_cases') IS NOT NULL")).length > 0;
}

/** The pks of the cases' runs, which may be gone. */
export async function casesOfRun(sql: Sql, id: string): Promise<number[]> {
  return (await keepsCases(sql)) ? pksOf(sql, "SELECT run_pk AS pk FROM canary_cases WHERE run_id = $1", [id]) : [];
}

/** The pks of the runs of the cases that hold some text, and whose evidence fits. */
export async function casesHolding(
  sql: Sql,
  needle: Needle,
  fits?: (evidence: Evidence) => boolean,
): Promise<number[]> {
  if (!(await keepsCases(sql))) return [];
  const pks = await pksOf(sql, `SELECT run_pk AS pk FROM canary_cases WHERE ${holds("judgement")}`, needle);
  if (!fits) return pks;
  const fitting: number[] = [];
  for (const pk of pks) {
    const [row] = await sql.query<{ judgement: string }>("SELECT judgement FROM canary_cases WHERE run_pk = $1", [pk]);
    if (row && fits(JSON.parse(row.judgement).evidence)) fitting.push(pk);
  }
  return fitting;
}

export async function eraseCases(tx: Sql, runPks: number[]): Promise<number> {
  return (await keepsCases(tx)) ? countOf(tx, "DELETE FROM canary_cases WHERE run_pk = ANY ($1)", [runPks]) : 0;
}
