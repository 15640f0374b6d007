// Takes decisions back. They stay on record, and their runs wait again as if nobody had looked.

import type { AlertsContext } from "../alerts/context.js";
import { unsettleRuns } from "../alerts/record.js";
import { appendAudit } from "../audit/entries.js";
import { PRODUCTION, type Scope } from "../model/scope.js";
import type { VerdictEvent } from "../model/verdict.js";
import type { ListedRun } from "../runs/sql/lists.js";
import { lockRuns, traceIdsOf } from "../runs/sql/reads.js";
import { judgementsOf } from "../runs/stored.js";
import type { Sql } from "../store/db.js";
import { standingReviews } from "./history.js";
import { decidedSince, NO_SUCH_RUN } from "./review.js";
import type { Skipped, Withdrawal, WithdrawalReply } from "./schemas.js";
import { markWithdrawn } from "./sql.js";

export interface WithdrawalContext {
  alerts: AlertsContext;
  /** Offers runs to learning again, which dropped those that were called wrong. */
  relearn(tx: Sql, events: VerdictEvent[]): Promise<void>;
}

/** The latest revision of each run whose evidence is still there. */
async function eventsOf(tx: Sql, runs: ListedRun[]): Promise<VerdictEvent[]> {
  const events: VerdictEvent[] = [];
  for await (const [run, { verdict, evidence }] of judgementsOf(tx, runs)) {
    const { pk: runPk, id: runId, scope, agent, tools, revision } = run;
    const { agentVersion, schema } = evidence.run;
    const facts = { runPk, runId, scope, agent, agentVersion, schema, tools, revision };
    events.push({ ...facts, traceIds: await traceIdsOf(tx, runPk), previous: run.verdict, verdict, rejudged: false });
  }
  return events;
}

/** The audit entries, and the return of the runs to the queue and their incidents, are one commit. */
export function withdraw(
  { alerts, relearn }: WithdrawalContext,
  scope: Scope,
  actor: string,
  wanted: Withdrawal,
): Promise<WithdrawalReply> {
  const asked = new Map(wanted.runs.map(({ id, reviewId }) => [id, reviewId]));
  return alerts.db.transaction(async (tx) => {
    const locked = await lockRuns(tx, scope, [...asked.keys()]);
    const found = new Map(locked.map((run) => [run.id, run]));
    const standings = await standingReviews(tx, locked);
    const skipped: Skipped[] = [];
    const runs: ListedRun[] = [];
    for (const [id, reviewId] of asked) {
      const run = found.get(id);
      const standing = run && standings.get(run.pk);
      if (!run) skipped.push({ id, reason: NO_SUCH_RUN });
      else if (!standing) skipped.push({ id, reason: "no decision stands on the run" });
      else if (standing.id !== reviewId) skipped.push(decidedSince(id, standing));
      else runs.push(run);
    }

    const entryIds = await appendAudit(
      tx,
      runs.map(({ pk, id, revision }) => ({
        kind: "review",
        scope,
        runPk: pk,
        actor,
        payload: { runId: id, revision, withdraws: asked.get(id), note: wanted.note || undefined },
      })),
    );
    await markWithdrawn(
      tx,
      runs.map(({ pk, id }, index) => ({
        runPk: pk,
        entryId: asked.get(id) as number,
        by: entryIds[index] as number,
      })),
    );
    if (scope === PRODUCTION) {
      const events = await eventsOf(tx, runs);
      await relearn(tx, events);
      await unsettleRuns(tx, alerts, events);
    }
    return { withdrawn: runs.map(({ id }) => id), skipped };
  });
}
