import type { Scope } from "../../model/scope.js";
import type { Sql } from "../../store/db.js";
import { TO_REVIEW } from "./lists.js";

export interface Period {
  scope: Scope;
  fromMs: number;
  bucketMs: number;
  buckets: number;
}

/** `all` is named by verdict. `blamed` and `rule` count silent fails by their findings' tool and rule. */
export interface BucketCount {
  by: "all" | "agent" | "tool" | "blamed" | "rule";
  name: string;
  bucket: number;
  runs: number;
  silent: number;
}

/** Counts the runs that started in a period. Runs are read once, and grouped before their tools are spread out. */
export function countRuns(sql: Sql, { scope, fromMs, bucketMs, buckets }: Period): Promise<BucketCount[]> {
  const bucket = "floor((date_part('epoch', started_at) * 1000 - $4::float8) / $5::float8)::int";
  const inPeriod = "scope = $1 AND started_at >= $2 AND started_at < $3 AND merged_into IS NULL";
  return sql.query(
    `WITH grouped AS (
       SELECT ${bucket} AS bucket, agent, tools, verdict, count(*) AS runs, count(*) FILTER (WHERE silent) AS silent
       FROM runs WHERE ${inPeriod} GROUP BY 1, 2, 3, 4),
     found AS (
       SELECT ${bucket} AS bucket, pk, rule, tool FROM runs JOIN findings ON run_pk = pk
       WHERE ${inPeriod} AND verdict = 'fail' AND silent AND fails)
     SELECT 'all' AS by, verdict AS name, bucket, sum(runs)::int AS runs, sum(silent)::int AS silent
       FROM grouped GROUP BY 2, 3
     UNION ALL SELECT 'agent', agent, bucket, sum(runs)::int, sum(silent)::int
       FROM grouped WHERE verdict <> 'pending' GROUP BY 2, 3
     UNION ALL SELECT 'tool', tool, bucket, sum(runs)::int, 0
       FROM grouped, LATERAL (SELECT DISTINCT unnest(tools) AS tool) AS called WHERE verdict <> 'pending' GROUP BY 2, 3
     UNION ALL SELECT 'blamed', tool, bucket, 0, count(DISTINCT pk)::int FROM found WHERE tool IS NOT NULL GROUP BY 2, 3
     UNION ALL SELECT 'rule', rule, bucket, 0, count(DISTINCT pk)::int FROM found GROUP BY 2, 3`,
    [scope, new Date(fromMs), new Date(fromMs + buckets * bucketMs), fromMs, bucketMs],
  );
}

/** The length of the review queue, of any age. */
export async function countToReview(sql: Sql, scope: Scope): Promise<number> {
  const [row] = await sql.query<{ count: number }>(
    `SELECT count(*) FROM runs WHERE scope = $1 AND ${TO_REVIEW} AND merged_into IS NULL`,
    [scope],
  );
  return row?.count ?? 0;
}

export interface SuspectCounts {
  runs: number;
  confirmed: number;
  falseAlarms: number;
  /** Those that passed or were unchecked, and so have nothing else against them. */
  alone: number;
}

export async function countSuspects(sql: Sql, { scope, fromMs, bucketMs, buckets }: Period): Promise<SuspectCounts> {
  const [counts] = await sql.query<SuspectCounts>(
    `SELECT count(*) AS runs, count(*) FILTER (WHERE review <> 'false_alarm') AS confirmed,
       count(*) FILTER (WHERE review = 'false_alarm') AS "falseAlarms",
       count(*) FILTER (WHERE verdict IN ('pass', 'unchecked')) AS alone
     FROM runs WHERE suspect AND scope = $1 AND started_at >= $2 AND started_at < $3 AND merged_into IS NULL`,
    [scope, new Date(fromMs), new Date(fromMs + buckets * bucketMs)],
  );
  return counts as SuspectCounts;
}

export interface RuleHits {
  rule: string;
  hits: number;
  reviewed: number;
  falseAlarms: number;
  lastHitAt: Date;
}

/** Counts runs, not findings. */
export function countRuleHits(sql: Sql, scope: Scope, from: Date): Promise<RuleHits[]> {
  return sql.query(
    `SELECT rule, count(*) AS hits, count(review) AS reviewed,
       count(*) FILTER (WHERE review = 'false_alarm') AS "falseAlarms", max(started_at) AS "lastHitAt"
     FROM (SELECT DISTINCT rule, run_pk FROM findings) AS hit JOIN runs ON pk = run_pk
     WHERE scope = $1 AND started_at >= $2 AND merged_into IS NULL GROUP BY rule`,
    [scope, from],
  );
}

export function brokenRulesOf(
  sql: Sql,
  version: string,
): Promise<{ rule: string; error: string; at: Date; runId: string | null; scope: string | null }[]> {
  return sql.query(
    `SELECT rule, error, last_at AS at, runs.id AS "runId", scope
     FROM broken_rules LEFT JOIN runs ON pk = last_run_pk WHERE rules_version = $1 ORDER BY last_at DESC`,
    [version],
  );
}
