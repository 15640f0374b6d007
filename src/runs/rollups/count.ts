// Counts the runs of any period exactly: from rollups where they are good, and from the runs where they are not.
import { PRODUCTION, type Scope } from "../../model/scope.js";
import type { Db, Sql } from "../../store/db.js";
import { type Cover, coverOf, type Interval, type RollupState } from "./cover.js";
import { bucketOf, countingSql, type Facet, msOf, TOTALS, timeAt } from "./facets.js";

export interface Counting extends Partial<Interval> {
  scope: Scope;
  facets: Facet[];
  /** Counts only this verdict, tool or rule. */
  name?: string;
  /** Those of the facets that are counted for each agent apart. */
  byAgent?: Facet[];
  /** One of the rollups' widths. */
  bucketMs?: number;
}

export interface RunCount {
  facet: Facet;
  /** The start of its bucket. */
  atMs: number;
  /** Empty where agents are counted together. */
  agent: string;
  name: string;
  version: string | null;
  runs: number;
  reviewed: number;
  falseAlarms: number;
  calls: number;
  /** When the latest of the runs started. */
  lastAtMs: number;
}

export function countRuns(db: Db, counting: Counting): Promise<RunCount[]> {
  const { scope, facets, name = null, byAgent = [], bucketMs, fromMs = -Infinity, toMs = Infinity } = counting;
  return db.transaction(async (tx) => {
    // The marks, the rollups and the runs must be those of one moment.
    await tx.script("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    const { direct, rolledUp }: Cover =
      scope === PRODUCTION
        ? coverOf({ fromMs, toMs }, await readState(tx), bucketMs)
        : { direct: [{ fromMs, toMs }], rolledUp: [] };
    return tx.query(
      `SELECT facet, ${msOf("at")} AS "atMs", agent, name, version, runs, reviewed, false_alarms AS "falseAlarms",
         calls, ${msOf("last_at")} AS "lastAtMs"
       FROM (
         SELECT at, facet, CASE WHEN facet = ANY ($8::text[]) THEN agent ELSE '' END AS agent, name, version, ${TOTALS}
         FROM (
           (${countingSql(facets, bucketMs)})
           UNION ALL
           SELECT ${bucketOf("from_at", bucketMs)}, facet, counted.*
           FROM unnest($4::float8[], $5::float8[], $6::int[]) AS part(from_ms, to_ms, width), LATERAL (
             SELECT * FROM rollups WHERE width_ms = width AND from_at >= ${timeAt("from_ms")}
               AND from_at < ${timeAt("to_ms")} AND facet = ANY ($7::text[]) OFFSET 0) AS kept, unnest(counts) AS counted
         ) AS parts WHERE $9::text IS NULL OR name = $9 GROUP BY 1, 2, 3, 4, 5) AS totals`,
      [scope, ...endsOf(direct), ...endsOf(rolledUp), rolledUp.map(({ widthMs }) => widthMs), facets, byAgent, name],
    );
  });
}

const endsOf = (intervals: Interval[]): number[][] => [
  intervals.map(({ fromMs }) => fromMs),
  intervals.map(({ toMs }) => toMs),
];

async function readState(sql: Sql): Promise<RollupState> {
  const [state] = await sql.query<RollupState>(
    `SELECT ${msOf("closed_before")} AS "closedBeforeMs",
       ARRAY(SELECT ${msOf("from_at")} FROM stale_slices GROUP BY from_at ORDER BY from_at) AS "staleMs"
     FROM rollup_horizon`,
  );
  return state as RollupState;
}
