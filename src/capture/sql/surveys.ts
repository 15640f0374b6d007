import type { Sql } from "../../store/db.js";
import type { TableGap } from "../feed.js";
import type { Survey, SurveyedTable } from "../survey.js";

/** A table's gaps beyond this many are joined into one, so that a steady fault cannot make them endless. */
const MAX_GAPS = 100;

export async function readSurvey(sql: Sql, source: string): Promise<(Survey & { version: number }) | undefined> {
  const [row] = await sql.query<{ version: number; atMs: number; tables: string }>(
    `SELECT version, at_ms AS "atMs", tables FROM source_surveys WHERE source = $1`,
    [source],
  );
  return row && { ...row, tables: JSON.parse(row.tables) };
}

/** Replaces the survey of the version before. False if another node has done that first. */
export async function saveSurvey(
  tx: Sql,
  source: string,
  version: number,
  atMs: number,
  tables: SurveyedTable[],
): Promise<boolean> {
  const rows = await tx.query(
    `INSERT INTO source_surveys (source, version, at_ms, tables) VALUES ($1, $2, $3, $4)
     ON CONFLICT (source) DO UPDATE SET version = $2, at_ms = $3, tables = $4 WHERE source_surveys.version = $2 - 1
     RETURNING 1`,
    [source, version, atMs, JSON.stringify(tables)],
  );
  return rows.length > 0;
}

/** Says that the survey of this version still held at a time. */
export async function confirmSurvey(sql: Sql, source: string, version: number, atMs: number): Promise<void> {
  await sql.query("UPDATE source_surveys SET at_ms = $3 WHERE source = $1 AND version = $2", [source, version, atMs]);
}

export async function saveTableGaps(tx: Sql, source: string, gaps: TableGap[]): Promise<void> {
  if (gaps.length === 0) return;
  await tx.query(
    `INSERT INTO table_gaps (source, table_name, from_ms, to_ms, reason, lost)
     SELECT $1, * FROM json_to_recordset($2::text::json)
       AS g("table" text, "fromMs" bigint, "toMs" bigint, reason text, lost boolean)`,
    [source, JSON.stringify(gaps)],
  );
  await tx.query(
    `WITH old AS (
       DELETE FROM table_gaps WHERE ctid = ANY (ARRAY(
         SELECT ctid FROM (
           SELECT ctid, row_number() OVER (PARTITION BY table_name ORDER BY to_ms DESC) AS age
           FROM table_gaps WHERE source = $1 AND table_name = ANY ($2::text[])) ranked WHERE age >= ${MAX_GAPS}))
       RETURNING *)
     INSERT INTO table_gaps (source, table_name, from_ms, to_ms, reason, lost)
     SELECT $1, table_name, min(from_ms), max(to_ms), min(reason), bool_or(lost) FROM old GROUP BY table_name`,
    [source, gaps.map(({ table }) => table)],
  );
}
