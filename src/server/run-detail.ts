// Puts a run's row, audit entries and evidence together into what the API says of it.

import type { AuditEntry } from "../audit/entries.js";
import { isSuspicion } from "../model/suspect.js";
import type { Judgement, Verdict } from "../model/verdict.js";
import { reviewsOfRun } from "../reviews/sql.js";
import type { RunsContext } from "../runs/context.js";
import { liveEvidence } from "../runs/load.js";
import type { Decision, Review, RunDetail, Step } from "../runs/replies.js";
import type { ListedRun } from "../runs/sql/lists.js";
import { traceIdsOf } from "../runs/sql/reads.js";
import { findRun } from "../runs/sql/runs.js";
import { entriesUpTo, parsed, revisionEntry, summaryOf } from "../runs/stored.js";
import type { Sql } from "../store/db.js";

export async function detailOf(
  runs: Pick<RunsContext, "db" | "settings">,
  run: ListedRun,
  revision?: number,
): Promise<RunDetail> {
  const { db } = runs;
  const entries = await entriesUpTo(db, run);
  const wanted = revision ?? run.revision;
  const judgement = wanted > 0 ? parsed<Judgement>(revisionEntry(entries, run, wanted).payload) : undefined;
  const verdict = judgement?.verdict;
  const live = revision === undefined && (run.verdict === "pending" || run.revision === 0);
  const row = live ? await findRun(db, run.scope, run.id) : undefined;
  const evidence = row ? await liveEvidence(runs, row) : judgement?.evidence;
  const ofKind = (kind: string): AuditEntry[] => entries.filter((entry) => entry.kind === kind);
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
      const revised = parsed<Judgement>(entry.payload)?.verdict;
      const number = run.revision - (all.length - 1 - index);
      return { ...stepOf(entry, revised), revision: number, rulesVersion: revised?.rulesVersion ?? null };
    }),
    reviews: await reviewsOf(db, run, ofKind("review")),
    verifySteps: ofKind("verify").map((entry) => stepOf(entry, parsed<Judgement>(entry.payload)?.verdict)),
  };
}

function stepOf(entry: AuditEntry, verdict: Verdict | undefined): Step {
  return {
    at: entry.at.toISOString(),
    verdict: verdict?.verdict ?? null,
    findings: verdict?.findings ?? [],
    reasons: verdict?.reasons ?? [],
  };
}

async function reviewsOf(sql: Sql, run: ListedRun, entries: AuditEntry[]): Promise<Review[]> {
  const decisions = entries.length > 0 ? await reviewsOfRun(sql, run.pk) : [];
  return entries.flatMap((entry) =>
    decisions
      .filter(({ entryId }) => entryId === entry.id)
      .map(({ decision, revision }) => ({
        at: entry.at.toISOString(),
        reviewer: entry.actor,
        decision: decision as Decision,
        revision,
        note: parsed<{ note?: string }>(entry.payload)?.note ?? null,
      })),
  );
}
