// What runs are counted by. Each count is the length of a list of runs, whose filter is named beside it.
// Rollups hold these counts, so a migration that changes one must also reset `rollup_horizon.closed_before`.
import { TO_REVIEW } from "../sql/lists.js";

const ofRuns = (name: string, where: string, from = "alike"): string =>
  `SELECT at, agent, review, ${name} AS name, NULL AS version, runs, 0 AS calls, last_at FROM ${from} WHERE ${where}`;

const ofFindings = (name: string, where: string, version = "NULL"): string =>
  `SELECT at, agent, review, name, version, 1 AS runs, 0 AS calls, started_at AS last_at
   FROM (SELECT DISTINCT pk, ${name} AS name, ${version} AS version, at, agent, review, started_at
     FROM found WHERE ${where}) AS once`;

const ofCalls = (calls: string): string =>
  `SELECT at, agent, review, tool AS name, NULL AS version, 1 AS runs, ${calls} AS calls, started_at AS last_at
   FROM ended WHERE ${calls} > 0`;

const FACETS = {
  /** `verdict=NAME` */
  verdict: ofRuns("verdict", "true"),
  /** `suspect=true&verdict=NAME` */
  suspect: ofRuns("verdict", "suspect"),
  /** `silent=true` */
  silent: ofRuns("''", "silent"),
  /** `review=open` */
  queue: ofRuns("''", "to_review"),
  /** `verdict=judged&called=NAME` */
  called: ofRuns("tool", "verdict <> 'pending'", "alike, LATERAL (SELECT DISTINCT unnest(tools) AS tool) AS called"),
  /** `rule=NAME`, by the version of the rules that judged the run */
  hit: ofFindings("rule", "true", "rules_version"),
  /** `silent=true&failing=true&rule=NAME` */
  silentByRule: ofFindings("rule", "silent AND fails"),
  /** `silent=true&failing=true&tool=NAME` */
  silentByTool: ofFindings("tool", "silent AND fails AND tool IS NOT NULL"),
  /** This one and the rest: `calls=FACET&tool=NAME` */
  recoverable: ofCalls("recoverable"),
  unrecovered: ofCalls("recoverable - recovered"),
  blocked: ofCalls("(gate->>'blocked')::int"),
  would_block: ofCalls("(gate->>'would_block')::int"),
};

export type Facet = keyof typeof FACETS;
export const ALL_FACETS = Object.keys(FACETS) as Facet[];

/** SQL for the time that a number of milliseconds since the epoch stands for, and the reverse. */
export const timeAt = (ms: string): string => `to_timestamp(${ms} / 1000)`;
export const msOf = (time: string): string => `round(date_part('epoch', ${time}) * 1000)`;

/** SQL for the start of the bucket that holds a time. With no width, there is one bucket. */
export const bucketOf = (time: string, widthMs: number | undefined): string =>
  widthMs ? `date_bin('${widthMs} ms', ${time}, 'epoch')` : "timestamptz 'epoch'";

/** SQL that adds rows of `run_count` up to the measures of one. */
export const TOTALS = `sum(runs)::bigint AS runs, sum(reviewed)::bigint AS reviewed,
  sum(false_alarms)::bigint AS false_alarms, sum(calls)::bigint AS calls, max(last_at) AS last_at`;

/**
 * SQL for a bucket (`at`), a `facet` and the columns of `run_count`, counted from the runs of scope $1 that started in
 * the intervals from $2 to $3. The joins are index probes, as the planner cannot know how short the intervals are.
 */
export function countingSql(facets: Facet[], bucketMs: number | undefined): string {
  const counts = facets.map(
    (facet) => `
      SELECT at, '${facet}' AS facet, agent, name, version, sum(runs) AS runs,
        sum(runs * (review IS NOT NULL)::int) AS reviewed,
        sum(runs * (review IS NOT DISTINCT FROM 'false_alarm')::int) AS false_alarms, sum(calls) AS calls,
        max(last_at) AS last_at
      FROM (${FACETS[facet]}) AS counted GROUP BY at, agent, name, version`,
  );
  return `
    WITH picked AS NOT MATERIALIZED (
      SELECT run.* FROM unnest($2::float8[], $3::float8[]) AS part(from_ms, to_ms), LATERAL (
        SELECT ${bucketOf("started_at", bucketMs)} AS at, pk, started_at, agent, tools, verdict, suspect, review,
          silent AND verdict = 'fail' AS silent, ${TO_REVIEW} AS to_review
        FROM runs WHERE scope = $1 AND started_at >= ${timeAt("from_ms")} AND started_at < ${timeAt("to_ms")}
          AND merged_into IS NULL OFFSET 0) AS run),
    alike AS (
      SELECT at, agent, tools, verdict, suspect, review, silent, to_review, count(*) AS runs, max(started_at) AS last_at
      FROM picked GROUP BY 1, 2, 3, 4, 5, 6, 7, 8),
    found AS (SELECT * FROM picked, LATERAL (SELECT * FROM findings WHERE run_pk = pk OFFSET 0) AS own),
    ended AS (SELECT * FROM picked, LATERAL (SELECT * FROM call_counts WHERE run_pk = pk OFFSET 0) AS own)
    ${counts.join(" UNION ALL ")}`;
}
