// Reads judged runs back: their rows, and the revisions in their audit entries.

import { HttpError } from "../lib/errors.js";
import { piecesOf } from "../lib/group.js";
import type { Scope } from "../model/scope.js";
import { failsRun, type Judgement, type Verdict } from "../model/verdict.js";
import type { Sql } from "../store/db.js";
import type { Decision, RunSummary } from "./replies.js";
import { type ListedRun, payloadsOf } from "./sql/lists.js";
import { type Judging, judgingsOf, payloadSizes, payloadStarts } from "./sql/payloads.js";
import { resolveRun } from "./sql/reads.js";

const LIST_MAX_BYTES = 256 * 1024;
/** Evidence is read about this much at a time, to bound memory. */
const READ_BYTES = 8 * 1024 * 1024;
/** Most verdicts end within the first of these lengths, and the last is more than any payload has. */
const VERDICT_LENGTHS = [8 * 1024, LIST_MAX_BYTES, 2 ** 30];
const EVIDENCE_KEY = ',"evidence":';

export async function requireRun(sql: Sql, scope: Scope, id: string | undefined): Promise<ListedRun> {
  const run = await resolveRun(sql, scope, id ?? "");
  if (!run) throw new HttpError(404, `there is no run ${JSON.stringify(id)} in scope ${scope}`);
  return run;
}

/** The latest judgement of each run whose evidence is still there, in order, however large. */
export async function* judgementsOf(sql: Sql, runs: ListedRun[]): AsyncGenerator<[ListedRun, Judgement]> {
  if (runs.length === 0) return;
  const entryOf = (run: ListedRun): number => run.entryId ?? 0;
  const sizes = await payloadSizes(sql, runs.map(entryOf));
  for (const piece of piecesOf(runs, READ_BYTES, (run) => sizes.get(entryOf(run)) ?? 0)) {
    const payloads = await payloadsOf(sql, piece.map(entryOf));
    for (const run of piece) {
      const judgement = parsed<Judgement>(payloads.get(entryOf(run)));
      if (judgement) yield [run, judgement];
    }
  }
}

/** A payload has its verdict before its evidence. Cut at a user's own field of that name, it would not parse. */
function verdictIn(start: string): Verdict | undefined {
  for (let at = start.indexOf(EVIDENCE_KEY); at !== -1; at = start.indexOf(EVIDENCE_KEY, at + 1)) {
    const endsVerdict = start.slice(Math.max(0, at - 200), at).includes('"judgeVersion":');
    const verdict = endsVerdict && parsed<Judgement>(`${start.slice(0, at)}}`)?.verdict;
    if (verdict) return verdict;
  }
  return parsed<Judgement>(start)?.verdict;
}

/** The verdicts of these entries without their evidence, by entry id. Those longer than `maxLength` are left out. */
export async function verdictsOf(sql: Sql, entryIds: number[], maxLength = 2 ** 30): Promise<Map<number, Verdict>> {
  const verdicts = new Map<number, Verdict>();
  let unread = entryIds;
  for (const length of VERDICT_LENGTHS.filter((one) => one <= maxLength)) {
    const pieces = piecesOf(unread, READ_BYTES, () => length);
    unread = [];
    for (const piece of pieces) {
      for (const { id, start } of await payloadStarts(sql, piece, length)) {
        const verdict = verdictIn(start);
        if (verdict) verdicts.set(id, verdict);
        else if (start.length >= length) unread.push(id);
      }
    }
  }
  return verdicts;
}

export async function summarise(sql: Sql, runs: ListedRun[]): Promise<RunSummary[]> {
  const withNews = runs.filter((run) => run.rules.length > 0 || run.verdict === "inconclusive");
  const entryIds = withNews.flatMap((run) => run.entryId ?? []);
  const verdicts = await verdictsOf(sql, entryIds, LIST_MAX_BYTES);
  return runs.map((run) => summaryOf(run, verdicts.get(run.entryId ?? 0)));
}

export function summaryOf(run: ListedRun, verdict: Verdict | undefined): RunSummary {
  const { pk: _pk, entryId: _entryId, ...row } = run;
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
  const judgement = await judgementAt(sql, await judgingsOf(sql, run.pk, run.entryId), run, revision);
  if (!judgement) throw new HttpError(410, `the evidence of revision ${revision} has expired or was erased`);
  return judgement;
}

/** Undefined once the revision's evidence has expired or was erased. */
export async function judgementAt(
  sql: Sql,
  judgings: Judging[],
  run: ListedRun,
  revision: number,
): Promise<Judgement | undefined> {
  if (run.revision === 0) throw new HttpError(404, "the run has not been judged yet");
  const entry = judgings.filter(({ kind }) => kind === "verdict").reverse()[run.revision - revision];
  if (!entry) throw new HttpError(404, `the run has no revision ${revision}. Its latest is ${run.revision}`);
  return parsed<Judgement>((await payloadsOf(sql, [entry.id])).get(entry.id));
}

/** A payload that is no longer JSON must not take a whole list down. The audit trail names it. */
export function parsed<T>(payload: string | null | undefined): T | undefined {
  try {
    return payload ? JSON.parse(payload) : undefined;
  } catch {
    return undefined;
  }
}
