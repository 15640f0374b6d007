// Adding and removing canary cases, and keeping them to their runs' reviews.
import { appendAudit } from "../../audit/entries.js";
import { HttpError } from "../../lib/errors.js";
import { PRODUCTION } from "../../model/scope.js";
import { lockRuns, resolveRun } from "../../runs/sql/reads.js";
import { requireJudgement, requireRun } from "../../runs/stored.js";
import type { Db } from "../../store/db.js";
import { changedReviews, countCases, deleteCase, insertCase, latestReview, listCases, setReview } from "./sql.js";

const MAX_CASES = 1000;

/** Gives the case's id, and its run's pk. A run that is a case already stays the one that it is. */
export function addCase(db: Db, actor: string, runId: string): Promise<{ id: number; runPk: number }> {
  return db.transaction(async (tx) => {
    const found = await requireRun(tx, PRODUCTION, runId);
    // Erasure locks the run too, so the evidence is not copied while it is being erased.
    const [run = found] = await lockRuns(tx, PRODUCTION, [found.id]);
    const [existing] = await listCases(tx, { runPk: run.pk });
    if (existing) return { id: existing.id, runPk: run.pk };
    const review = run.review && (await latestReview(tx, run.pk));
    if (!review) throw new HttpError(409, "the run has not been reviewed, so its right verdict is not known");
    if ((await countCases(tx)) >= MAX_CASES) {
      throw new HttpError(409, `the nightly replay has ${MAX_CASES} cases, which is the limit. Remove one first`);
    }
    const id = await insertCase(tx, run, review, await requireJudgement(tx, run, review.revision), actor);
    const payload = { action: "added", case: id, reviewEntry: review.entryId };
    await appendAudit(tx, [{ kind: "case", scope: PRODUCTION, runPk: run.pk, actor, payload }]);
    return { id, runPk: run.pk };
  });
}

export function removeCase(db: Db, actor: string, id: number | undefined): Promise<void> {
  return db.transaction(async (tx) => {
    if (id === undefined || !(await deleteCase(tx, id))) throw new HttpError(404, "there is no such canary case");
    await appendAudit(tx, [{ kind: "case", scope: PRODUCTION, actor, payload: { action: "removed", case: id } }]);
  });
}

/** For as long as its run is kept, a case says what the latest review says. */
export async function followReviews(db: Db): Promise<void> {
  for (const review of await changedReviews(db)) {
    const run = review.decision ? await resolveRun(db, PRODUCTION, review.runId) : undefined;
    // A run that was merged into another, or that has just expired, leaves the case the evidence that it has.
    const judgement =
      run?.pk === review.runPk
        ? await requireJudgement(db, run, review.revision).catch((error) =>
            error instanceof HttpError ? undefined : Promise.reject(error),
          )
        : undefined;
    await setReview(db, review, judgement);
  }
}
