// Makes the rollups, in the background. Counts are exact however far behind this is, and only take longer.
import type { Logger } from "pino";
import { pause } from "../../lib/concurrency.js";
import { type Part, startLoop } from "../../lib/loop.js";
import { PRODUCTION } from "../../model/scope.js";
import type { Db, Sql } from "../../store/db.js";
import { SLICE_MS, WIDTHS_MS } from "./cover.js";
import { ALL_FACETS, bucketOf, countingSql, msOf, TOTALS, timeAt } from "./facets.js";

const EVERY_MS = 3000;
/** Most runs have their verdict by this age, so that they never mark a slice. */
const OPEN_FOR = "1 minute";
const WRITERS_POLL_MS = 50;
/** A step takes as many slices as it can count in about this time. */
const STEP_MS = 200;
const MAX_SLICES = 360;

const PACKED = "array_agg((agent, name, version, runs, reviewed, false_alarms, calls, last_at)::run_count)";

export function startRollups(db: Db, log: Logger): Part {
  const stopping = new AbortController();
  let slices = 1;
  const loop = startLoop("rolling up the counts of runs", log, EVERY_MS, async () => {
    await closeSlices(db, stopping.signal);
    const startedAt = performance.now();
    if ((await rollUp(db, slices)) < slices) return false;
    const tookMs = performance.now() - startedAt;
    slices = Math.min(Math.ceil(slices * Math.min(2, STEP_MS / tookMs)), MAX_SLICES);
    // A backlog leaves half of the time to the verdicts.
    await pause(tookMs, stopping.signal);
    return true;
  });
  return {
    stop() {
      stopping.abort();
      return loop.stop();
    },
  };
}

/** Moves the horizon on, and marks the slices that it has passed. In a store that has no rollups yet, that is all. */
export async function closeSlices(sql: Sql, stop: AbortSignal): Promise<void> {
  const due = bucketOf(`now() - interval '${OPEN_FOR}'`, SLICE_MS);
  const [closing] = await sql.query<{ fromMs: number; toMs: number }>(
    `UPDATE rollup_horizon SET marked_before = greatest(marked_before, ${due}) WHERE closed_before < ${due}
     RETURNING ${msOf("closed_before")} AS "fromMs", ${msOf("marked_before")} AS "toMs"`,
  );
  if (!closing) return;
  // A transaction that went by the earlier horizon has left no mark, so it has to end before its runs are counted.
  for (let writers = await writersOfRuns(sql); writers.length > 0; writers = await writersOfRuns(sql, writers)) {
    await pause(WRITERS_POLL_MS, stop);
    if (stop.aborted) return;
  }
  const [from, to] = [timeAt("$2::float8"), timeAt("$3::float8")];
  const firstSlice = (since: string): string =>
    `(SELECT ${bucketOf("min(started_at)", SLICE_MS)} FROM runs
      WHERE scope = $1 AND started_at >= ${since} AND started_at < ${to})`;
  await sql.query(
    `WITH RECURSIVE closed AS (UPDATE rollup_horizon SET closed_before = ${to} WHERE closed_before = ${from} RETURNING 1),
       slices (at) AS (
         SELECT ${firstSlice(from)} FROM closed
         UNION ALL SELECT ${firstSlice(`at + interval '${SLICE_MS} ms'`)} FROM slices WHERE at IS NOT NULL)
     INSERT INTO stale_slices SELECT at FROM slices WHERE at IS NOT NULL`,
    [PRODUCTION, closing.fromMs, closing.toMs],
  );
}

/** The open transactions that have written to `runs`, or those among some that still are open. */
async function writersOfRuns(sql: Sql, among?: string[]): Promise<string[]> {
  const rows = await sql.query<{ id: string }>(
    `SELECT virtualtransaction AS id FROM pg_locks WHERE relation = 'runs'::regclass AND mode = 'RowExclusiveLock'
       AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`,
  );
  return rows.map(({ id }) => id).filter((id) => among?.includes(id) ?? true);
}

/** Counts the latest stale slices again, with the wider rollups that hold them. Gives how many. One node does so at a time. */
export function rollUp(db: Db, limit: number): Promise<number> {
  return db.transaction(async (tx) => {
    // The marks go before the runs are read, so a change that is not counted keeps its mark.
    const taken = await tx.query<{ ms: number }>(
      `WITH taken AS (
         DELETE FROM stale_slices WHERE (SELECT pg_try_advisory_xact_lock(hashtext('writewatch rollups')))
           AND from_at = ANY (ARRAY(
             SELECT DISTINCT from_at FROM stale_slices WHERE from_at < (SELECT closed_before FROM rollup_horizon)
             ORDER BY 1 DESC LIMIT $1))
         RETURNING from_at)
       SELECT DISTINCT ${msOf("from_at")} AS ms FROM taken`,
      [limit],
    );
    if (taken.length === 0) return 0;
    for (const [level, widthMs] of WIDTHS_MS.entries()) {
      const startsMs = [...new Set(taken.map(({ ms }) => Math.floor(ms / widthMs) * widthMs))];
      await tx.query(
        `DELETE FROM rollups WHERE width_ms = $1 AND from_at = ANY (ARRAY(SELECT ${timeAt("unnest($2::float8[])")}))`,
        [widthMs, startsMs],
      );
      const narrowerMs = WIDTHS_MS[level - 1];
      await tx.query(
        `INSERT INTO rollups SELECT ${widthMs}, at, facet, ${PACKED}
         FROM (${narrowerMs ? SUMMING : countingSql(ALL_FACETS, widthMs)}) AS counted GROUP BY at, facet`,
        [narrowerMs ?? PRODUCTION, startsMs, startsMs.map((ms) => ms + widthMs)],
      );
    }
    return taken.length;
  });
}

/** SQL that adds up the rollups of width $1 in each interval from $2 to $3. */
const SUMMING = `
  SELECT ${timeAt("from_ms")} AS at, facet, agent, name, version, ${TOTALS}
  FROM unnest($2::float8[], $3::float8[]) AS part(from_ms, to_ms), LATERAL (
    SELECT * FROM rollups WHERE width_ms = $1 AND from_at >= ${timeAt("from_ms")} AND from_at < ${timeAt("to_ms")}
    OFFSET 0) AS kept, unnest(counts)
  GROUP BY from_ms, facet, agent, name, version`;
