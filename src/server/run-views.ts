// Puts a run's row, audit entries and evidence together into what the API says of it.
import { type AuditEntry, entriesOfRun } from "../audit/entries.js";
import type { Scope } from "../model/scope.js";
import { failsRun, type Judgement, type Verdict } from "../model/verdict.js";
import { liveEvidence } from "../runs/live.js";
import type { Monitor } from "../service/monitor.js";
import type { Sql } from "../store/db.js";
import { reviewsOfRun } from "../store/reviews.js";
import { type ListedRun, payloadsOf } from "../store/run-lists.js";
import { resolveRun, traceIdsOf } from "../store/run-reads.js";
import { findRun } from "../store/runs.js";
import { HttpError } from "./route.js";
import type { Decision, Review, RunDetail, RunSummary, Step } from "./run-replies.js";

const LIST_MAX_BYTES = 256 * 1024;

export async function requireRun(sql: Sql, scope: Scope, id: string | undefined): Promise<ListedRun> {
  const run = await resolveRun(sql, scope, id ?? "");
  if (!run) throw new HttpError(404, `there is no run ${JSON.stringify(id)} in scope ${scope}`);
  return run;
}

/** The latest judgement of each run, by pk, where its evidence is still there and small enough to read for a list. */
export async function judgementsAtHand(sql: Sql, runs: ListedRun[]): Promise<Map<number, Judgement | undefined>> {
  if (runs.length === 0) return new Map();
  const entryIds = runs.flatMap((run) => run.entryId ?? []);
  const payloads = await payloadsOf(sql, entryIds, LIST_MAX_BYTES);
  return new Map(runs.map((run) => [run.pk, parsed<Judgement>(payloads.get(run.entryId ?? 0))]));
}

export async function summarise(sql: Sql, runs: ListedRun[]): Promise<RunSummary[]> {
  const withNews = runs.filter((run) => run.rules.length > 0 || run.verdict === "inconclusive");
  const judgements = await judgementsAtHand(sql, withNews);
  return runs.map((run) => summaryOf(run, judgements.get(run.pk)?.verdict));
}

export function summaryOf(run: ListedRun, verdict: Verdict | undefined): RunSummary {
  const { pk: _pk, entryId: _entryId, cursor: _cursor, ...row } = run;
  return {
    ...row,
    startedAt: run.startedAt.toISOString(),
    endedAt: run.endedAt.toISOString(),
    review: run.review as Decision | null,
    headline: verdict?.findings.find(failsRun)?.message ?? verdict?.reasons[0] ?? verdict?.findings[0]?.message ?? null,
  };
}

/** One revision with its evidence: the latest, unless one is named. */
export async function requireJudgement(sql: Sql, run: ListedRun, revision = run.revision): Promise<Judgement> {
  const entry = revisionEntry(await entriesUpTo(sql, run), run, revision);
  const judgement = parsed<Judgement>(entry.payload);
  if (!judgement) throw new HttpError(410, `the evidence of revision ${revision} has expired or was erased`);
  return judgement;
}

export async function detailOf(monitor: Monitor, run: ListedRun, revision?: number): Promise<RunDetail> {
  const { db } = monitor;
  const entries = await entriesUpTo(db, run);
  const wanted = revision ?? run.revision;
  const judgement = wanted > 0 ? parsed<Judgement>(revisionEntry(entries, run, wanted).payload) : undefined;
  const verdict = judgement?.verdict;
  const live = revision === undefined && (run.verdict === "pending" || run.revision === 0);
  const row = live ? await findRun(db, run.scope, run.id) : undefined;
  const evidence = row ? await liveEvidence(monitor, row) : judgement?.evidence;
  const ofKind = (kind: string): AuditEntry[] => entries.filter((entry) => entry.kind === kind);
  return {
    ...summaryOf(run, verdict),
    verdict: verdict?.verdict ?? run.verdict,
    silent: verdict?.silent ?? run.silent,
    revision: wanted,
    findings: verdict?.findings ?? [],
    reasons: verdict?.reasons ?? [],
    notes: verdict?.notes ?? [],
    uncheckedCalls: verdict?.uncheckedCalls ?? [],
    brokenRules: verdict?.brokenRules ?? [],
    rulesVersion: verdict?.rulesVersion ?? null,
    evidence: live ? "live" : evidence ? "judged" : "gone",
    ending: evidence?.run.ending ?? null,
    reply: evidence?.run.reply ?? null,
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

/** Leaves out a revision that was stored after `run` was read, so that the two agree. */
async function entriesUpTo(sql: Sql, run: ListedRun): Promise<AuditEntry[]> {
  const entries = await entriesOfRun(sql, run.pk);
  return entries.filter((entry) => entry.kind !== "verdict" || entry.id <= (run.entryId ?? 0));
}

function revisionEntry(entries: AuditEntry[], run: ListedRun, revision: number): AuditEntry {
  if (run.revision === 0) throw new HttpError(404, "the run has not been judged yet");
  const entry = entries.filter(({ kind }) => kind === "verdict").reverse()[run.revision - revision];
  if (!entry) throw new HttpError(404, `the run has no revision ${revision}. Its latest is ${run.revision}`);
  return entry;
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

function parsed<T>(payload: string | null | undefined): T | undefined {
  return payload ? JSON.parse(payload) : undefined;
}
