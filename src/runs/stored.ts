// Reads judged runs back: their rows, and the revisions in their audit entries.

import { type AuditEntry, entriesOfRun } from "../audit/entries.js";
import { HttpError } from "../lib/errors.js";
import type { Scope } from "../model/scope.js";
import { failsRun, type Judgement, type Verdict } from "../model/verdict.js";
import type { Sql } from "../store/db.js";
import type { Decision, RunSummary } from "./replies.js";
import { type ListedRun, payloadsOf } from "./sql/lists.js";
import { resolveRun } from "./sql/reads.js";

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

/** Leaves out a revision that was stored after `run` was read, so that the two agree. */
export async function entriesUpTo(sql: Sql, run: ListedRun): Promise<AuditEntry[]> {
  const entries = await entriesOfRun(sql, run.pk);
  return entries.filter((entry) => entry.kind !== "verdict" || entry.id <= (run.entryId ?? 0));
}

export function revisionEntry(entries: AuditEntry[], run: ListedRun, revision: number): AuditEntry {
  if (run.revision === 0) throw new HttpError(404, "the run has not been judged yet");
  const entry = entries.filter(({ kind }) => kind === "verdict").reverse()[run.revision - revision];
  if (!entry) throw new HttpError(404, `the run has no revision ${revision}. Its latest is ${run.revision}`);
  return entry;
}

/** A payload that is no longer JSON must not take a whole list down. The audit trail names it. */
export function parsed<T>(payload: string | null | undefined): T | undefined {
  try {
    return payload ? JSON.parse(payload) : undefined;
  } catch {
    return undefined;
  }
}
