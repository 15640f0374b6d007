import { PRODUCTION } from "../../model/scope.js";
import type { Sql } from "../../store/db.js";
import type { Gap } from "../export-format.js";
import { isoTime } from "./chain.js";

const IDS_PER_PAGE = 5000;

/** One run and its times, or a range of times. Both ends are included. */
export interface Selection {
  runPk?: number;
  from: Date;
  to: Date;
}

/** An approval is asked for before its call's span has come, so its request joins the run through its ending. */
export const ofRun = (pk: string): string => `(run_pk = ${pk} OR id = ANY (ARRAY(
  SELECT substring(payload FROM '"requestEntry":(\\d{1,15})')::bigint FROM audit_entries WHERE run_pk = ${pk} AND kind = 'approval')))`;

export async function hasTrail(sql: Sql): Promise<boolean> {
  return (await sql.query("SELECT WHERE to_regclass('writewatch_migrations') IS NOT NULL")).length > 0;
}

/** A production run. */
export async function findRun(
  sql: Sql,
  id: string,
): Promise<{ pk: number; startedAt: Date; endedAt: Date } | undefined> {
  const [run] = await sql.query<{ pk: number; startedAt: Date; endedAt: Date }>(
    `SELECT pk, started_at AS "startedAt", ended_at AS "endedAt" FROM runs WHERE scope = $1 AND id = $2`,
    [PRODUCTION, id],
  );
  return run;
}

/** Pages of ascending entry ids, up to `lastId`. */
export async function* selectedIds(sql: Sql, { runPk, from, to }: Selection, lastId: number): AsyncGenerator<number[]> {
  const [filter, values] =
    runPk === undefined ? ["scope = $1 AND at BETWEEN $2 AND $3", [PRODUCTION, from, to]] : [ofRun("$1"), [runPk]];
  // Adding zero keeps the planner from walking the primary key from either end in search of the range.
  const [bounds] = await sql.query<{ first: number | null; last: number | null }>(
    `SELECT min(id + 0) AS first, max(id + 0) AS last FROM audit_entries WHERE ${filter}`,
    values,
  );
  const last = Math.min(bounds?.last ?? 0, lastId);
  const step = runPk === undefined ? IDS_PER_PAGE : last;
  for (let first = bounds?.first ?? 1; first <= last; first += step) {
    const rows = await sql.query<{ id: number }>(
      `SELECT id FROM audit_entries
       WHERE ${filter} AND id BETWEEN $${values.length + 1} AND $${values.length + 2} ORDER BY id`,
      [...values, first, Math.min(first + step - 1, last)],
    );
    yield rows.map(({ id }) => id);
  }
}

export async function idsOfRun(sql: Sql, runPk: number): Promise<number[]> {
  const rows = await sql.query<{ id: number }>(`SELECT id FROM audit_entries WHERE ${ofRun("$1")} ORDER BY id`, [
    runPk,
  ]);
  return rows.map(({ id }) => id);
}

/** The batches that were sealed in these times, and the next one: all that could hold an entry made in them. */
export async function batchesOfTimes(sql: Sql, { from, to }: Selection): Promise<{ first: number; last: number }> {
  const [row] = await sql.query<{ first: number; last: number }>(
    `SELECT coalesce(min(batch) FILTER (WHERE at >= $1), max(batch) + 1, 1) AS first,
       coalesce(greatest(min(batch) FILTER (WHERE at > $2), max(batch) FILTER (WHERE at <= $2)), 0) AS last
     FROM audit_batches`,
    [from, to],
  );
  return row as { first: number; last: number };
}

export async function countRuns(sql: Sql, { runPk, from, to }: Selection): Promise<Record<string, number>> {
  const rows = await sql.query<{ verdict: string; count: number }>(
    `SELECT verdict, count(*) FROM runs
     WHERE scope = $1 AND merged_into IS NULL AND (pk = $2 OR ($2 IS NULL AND started_at BETWEEN $3 AND $4))
     GROUP BY verdict ORDER BY verdict`,
    [PRODUCTION, runPk ?? null, from, to],
  );
  return Object.fromEntries(rows.map(({ verdict, count }) => [verdict, count]));
}

export function gapsBetween(sql: Sql, { from, to }: Selection): Promise<Omit<Gap, "type">[]> {
  return sql.query(
    `SELECT source, ${isoTime("to_timestamp(from_ms / 1000.0)")} AS "from", ${isoTime("to_timestamp(to_ms / 1000.0)")} AS "to", reason
     FROM source_gaps WHERE to_ms >= $1 AND from_ms <= $2 ORDER BY from_ms, source`,
    [from.getTime(), to.getTime()],
  );
}
