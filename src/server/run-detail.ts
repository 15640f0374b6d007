// Puts a run's row, audit entries and evidence together into what the API says of it.

import { isSuspicion } from "../model/suspect.js";
import type { Verdict } from "../model/verdict.js";
import { reviewsOf } from "../reviews/history.js";
import type { RunsContext } from "../runs/context.js";
import { liveEvidence } from "../runs/load.js";
import type { RunDetail, Step } from "../runs/replies.js";
import type { ListedRun } from "../runs/sql/lists.js";
import { type Judging, judgingsOf } from "../runs/sql/payloads.js";
import { traceIdsOf } from "../runs/sql/reads.js";
import { findRun } from "../runs/sql/runs.js";
import { judgementAt, summaryOf, verdictsOf } from "../runs/stored.js";

export async function detailOf(
  runs: Pick<RunsContext, "db" | "settings">,
  run: ListedRun,
  revision?: number,
): Promise<RunDetail> {
  const { db } = runs;
  const entries = await judgingsOf(db, run.pk, run.entryId);
  const verdicts = await verdictsOf(
    db,
    entries.map(({ id }) => id),
  );
  const wanted = revision ?? run.revision;
  const judgement = wanted > 0 ? await judgementAt(db, entries, run, wanted) : undefined;
  const verdict = judgement?.verdict;
  const live = revision === undefined && (run.verdict === "pending" || run.revision === 0);
  const row = live ? await findRun(db, run.scope, run.id) : undefined;
  const evidence = row ? await liveEvidence(runs, row) : judgement?.evidence;
  const ofKind = (kind: string): Judging[] => entries.filter((entry) => entry.kind === kind);
  return {
    ...summaryOf(run, verdict),
    verdict: verdict?.verdict ?? run.verdict,
    silent: verdict?.silent ?? run.silent,
    suspect: verdict?.findings.some(isSuspicion) ?? run.suspect,
    revision: wanted,
    findings: verdict?.findings ?? [],
    reasons: verdict?.reasons ?? [],
    notes: verdict?.notes ?? [],
    uncheckedCalls: verdict?.uncheckedCalls ?? [],
    brokenRules: verdict?.brokenRules ?? [],
    rulesVersion: verdict?.rulesVersion ?? null,
    evidence: live ? "live" : evidence ? "judged" : "gone",
    ending: evidence?.run.ending ?? null,
    schema: evidence?.run.schema ?? null,
    reply: evidence?.run.reply ?? null,
    messages: evidence?.messages ?? [],
    messagesCut: evidence?.messagesCut ?? false,
    traceIds: await traceIdsOf(db, run.pk),
    calls: evidence?.calls ?? [],
    changes: evidence?.changes ?? [],
    lookups: evidence?.lookups ?? [],
    revisions: ofKind("verdict").map((entry, index, all) => {
      const revised = verdicts.get(entry.id);
      const number = run.revision - (all.length - 1 - index);
      return { ...stepOf(entry, revised), revision: number, rulesVersion: revised?.rulesVersion ?? null };
    }),
    reviews: (await reviewsOf(db, [run.pk])).map(([, review]) => review),
    verifySteps: ofKind("verify").map((entry) => stepOf(entry, verdicts.get(entry.id))),
  };
}

function stepOf(entry: Judging, verdict: Verdict | undefined): Step {
  return {
    at: entry.at.toISOString(),
    verdict: verdict?.verdict ?? null,
    findings: verdict?.findings ?? [],
    reasons: verdict?.reasons ?? [],
  };
}
