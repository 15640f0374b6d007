import type { Scope } from "../../model/scope.js";
import type { Db } from "../../store/db.js";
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
export async function countRuleHits(db: Db, scope: Scope, from: Date): Promise<RuleHits[]> {
  const counts = await countRuns(db, { scope, facets: ["hit"], fromMs: from.getTime() });
  return counts.map(({ name, version, runs, reviewed, falseAlarms, lastAtMs }) => ({
    rule: name,
    rulesVersion: version,
    hits: runs,
    reviewed,
    falseAlarms,
    lastHitAt: new Date(lastAtMs),
  }));
}
