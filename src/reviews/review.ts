// A reviewer's decision on runs.

import { z } from "zod";
import { settleRuns } from "../alerts/record.js";
import { appendAudit } from "../audit/entries.js";
import type { Scope } from "../model/scope.js";
import type { Finding, Judgement } from "../model/verdict.js";
import { Decision } from "../runs/replies.js";
import { type ListedRun, payloadsOf } from "../runs/sql/lists.js";
import { lockRuns } from "../runs/sql/reads.js";
import { type Db, type Sql, storable } from "../store/db.js";
import { insertReviews } from "./sql.js";

/** Evidence is read this many runs at a time, to bound memory. */
const READ_BATCH = 20;

export const Seen = z
  .int()
  .min(1)
  .optional()
  .describe("The revision that was looked at. A run that has moved on is refused");
export const Ruling = z.strictObject({ decision: Decision, note: z.string().trim().max(4000).optional() });

export const BulkReview = Ruling.extend({
  runs: z
    .array(z.strictObject({ id: z.string().transform(storable), revision: Seen }))
    .min(1)
    .max(1000),
});
type BulkReview = z.infer<typeof BulkReview>;

export const ReviewsReply = z.object({
  reviewed: z.array(z.string()),
  skipped: z.array(z.object({ id: z.string(), reason: z.string() })),
});
export type ReviewsReply = z.infer<typeof ReviewsReply>;

function objectionTo(run: ListedRun | undefined, seen: number | undefined): string | undefined {
  if (!run) return "there is no such run, or it became part of another";
  if (run.verdict === "pending") return "the run has no verdict yet";
  if (seen && seen !== run.revision) return `the run is at revision ${run.revision}, not ${seen}. Look at it again`;
  if (run.rules.length === 0 && run.verdict !== "inconclusive" && !run.spotCheck)
    return "the run has no finding to review";
  return undefined;
}

async function findingsOf(sql: Sql, runs: ListedRun[]): Promise<Map<number | null, Finding[]>> {
  const findings = new Map<number | null, Finding[]>();
  const entryIds = runs.flatMap((run) => run.entryId ?? []);
  while (entryIds.length > 0) {
    for (const [id, payload] of await payloadsOf(sql, entryIds.splice(0, READ_BATCH))) {
      findings.set(id, (JSON.parse(payload) as Judgement).verdict.findings);
    }
  }
  return findings;
}

/** The reviews, their audit entries and their effect on incidents are one commit. */
export function review(db: Db, scope: Scope, actor: string, wanted: BulkReview): Promise<ReviewsReply> {
  const { decision, note } = wanted;
  const seen = new Map(wanted.runs.map(({ id, revision }) => [id, revision]));
  return db.transaction(async (tx) => {
    const found = new Map((await lockRuns(tx, scope, [...seen.keys()])).map((run) => [run.id, run]));
    const skipped = [...seen].flatMap(([id, revision]) => {
      const reason = objectionTo(found.get(id), revision);
      return reason ? [{ id, reason }] : [];
    });
    const runs = [...found.values()].filter((run) => !objectionTo(run, seen.get(run.id)));
    const findings = await findingsOf(tx, runs);
    const entryIds = await appendAudit(
      tx,
      runs.map(({ pk, id, revision, entryId }) => ({
        kind: "review",
        scope,
        runPk: pk,
        actor,
        payload: { runId: id, revision, verdictEntry: entryId, decision, note: note || undefined },
      })),
    );
    const reviews = runs.map(({ pk, revision, entryId }, index) => ({
      runPk: pk,
      entryId: entryIds[index] as number,
      revision,
      findings: findings.get(entryId) ?? [],
    }));
    await insertReviews(tx, decision, reviews);
    const pks = runs.map(({ pk }) => pk);
    await settleRuns(tx, pks, { actor, decision });
    return { reviewed: runs.map(({ id }) => id), skipped };
  });
}
