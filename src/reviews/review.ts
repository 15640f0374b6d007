// A reviewer's decision on runs.

import { settleRuns } from "../alerts/record.js";
import { appendAudit } from "../audit/entries.js";
import type { Scope } from "../model/scope.js";
import type { Review } from "../runs/replies.js";
import type { ListedRun } from "../runs/sql/lists.js";
import { lockRuns } from "../runs/sql/reads.js";
import { verdictsOf } from "../runs/stored.js";
import type { Db } from "../store/db.js";
import { endAssignments } from "./assignments.js";
import { standingReviews } from "./history.js";
import type { BulkReview, ReviewsReply, Seen, Skipped } from "./schemas.js";
import { insertReviews } from "./sql.js";

export const NO_SUCH_RUN = "there is no such run, or it became part of another";

function objectionTo(run: ListedRun, { revision }: Seen): string | undefined {
  if (run.verdict === "pending") return "the run has no verdict yet";
  if (revision && revision !== run.revision)
    return `the run is at revision ${run.revision}, not ${revision}. Look at it again`;
  if (run.rules.length === 0 && run.verdict !== "inconclusive" && !run.spotCheck)
    return "the run has no finding to review";
  return undefined;
}

export function decidedSince(id: string, standing: Review): Skipped {
  return { id, reason: `${standing.reviewer} has decided it since: ${standing.decision}`, standing };
}

/** The reviews, their audit entries and their effect on incidents are one commit. */
export function review(db: Db, scope: Scope, actor: string, wanted: BulkReview): Promise<ReviewsReply> {
  const { decision } = wanted;
  const note = wanted.note || undefined;
  const asked = new Map(wanted.runs.map(({ id, ...seen }) => [id, seen]));
  return db.transaction(async (tx) => {
    const locked = await lockRuns(tx, scope, [...asked.keys()]);
    const found = new Map(locked.map((run) => [run.id, run]));
    const standings = await standingReviews(tx, locked);
    const reviewIds = new Map<string, number>();
    const skipped: Skipped[] = [];
    const runs: ListedRun[] = [];
    for (const [id, seen] of asked) {
      const run = found.get(id);
      const reason = run ? objectionTo(run, seen) : NO_SUCH_RUN;
      const standing = run && standings.get(run.pk);
      if (!run || reason) skipped.push({ id, reason: reason as string });
      else if (!standing || seen.replaces === undefined || seen.replaces === standing.id) runs.push(run);
      // A request whose answer was lost may be sent again.
      else if (standing.reviewer === actor && standing.decision === decision && standing.note === (note ?? null))
        reviewIds.set(id, standing.id);
      else skipped.push(decidedSince(id, standing));
    }

    const verdicts = await verdictsOf(
      tx,
      runs.flatMap((run) => run.entryId ?? []),
    );
    const entryIds = await appendAudit(
      tx,
      runs.map(({ pk, id, revision, entryId }) => ({
        kind: "review",
        scope,
        runPk: pk,
        actor,
        payload: { runId: id, revision, verdictEntry: entryId, decision, note, replaces: standings.get(pk)?.id },
      })),
    );
    for (const [index, { id }] of runs.entries()) reviewIds.set(id, entryIds[index] as number);
    const reviews = runs.map(({ pk, id, revision, entryId }) => ({
      runPk: pk,
      entryId: reviewIds.get(id) as number,
      revision,
      findings: verdicts.get(entryId ?? 0)?.findings ?? [],
    }));
    await insertReviews(tx, decision, reviews);
    const pks = runs.map(({ pk }) => pk);
    await endAssignments(tx, pks);
    await settleRuns(tx, pks, { actor, decision });
    return { reviewed: [...reviewIds.keys()], reviewIds: [...reviewIds.values()], skipped };
  });
}
