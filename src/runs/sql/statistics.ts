import type { Scope } from "../../model/scope.js";
import type { Db, Sql } from "../../store/db.js";
import { countRuns } from "../rollups/count.js";

/** The length of the review queue, of any age. */
export async function countToReview(db: Db, scope: Scope): Promise<number> {
  const [queue] = await countRuns(db, { scope, facets: ["queue"] });
  return queue?.runs ?? 0;
}

export interface RuleHits {
  rule: string;
  /** Null for verdicts that were stored before findings named it. */
  rulesVersion: string | null;
  hits: number;
  reviewed: number;
  falseAlarms: number;
  lastHitAt: Date;
}

/** Counts runs, not findings. */
export async function countRuleHits(db: Db, scope: Scope, from: Date, to?: Date): Promise<RuleHits[]> {
  const counts = await countRuns(db, { scope, facets: ["hit"], fromMs: from.getTime(), toMs: to?.getTime() });
  return counts.map(({ name, version, runs, reviewed, falseAlarms, lastAt }) => ({
    rule: name,
    rulesVersion: version,
    hits: runs,
    reviewed,
    falseAlarms,
    lastHitAt: lastAt,
  }));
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
