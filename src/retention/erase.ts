import { forgetRuns } from "../alerts/record.js";
import { appendAudit } from "../audit/entries.js";
import type { EraseReport, EraseRequest } from "../audit/schemas.js";
import { keepsLearnedSets } from "../audit/sql/learned-sets.js";
import { InputError } from "../lib/errors.js";
import { PRODUCTION } from "../model/scope.js";
import type { RedactSettings } from "../redaction/settings.js";
import type { Db, Sql } from "../store/db.js";
import { type Found, search } from "./erase-search.js";
import { eraseApprovals } from "./sql/approvals.js";
import { eraseCases } from "./sql/canary-cases.js";
import {
  emptyRuns,
  eraseJournal,
  eraseProblems,
  eraseText,
  eraseTraces,
  lockWithMerged,
  standInForKeyLocks,
} from "./sql/erasure.js";
import { blankPayloads, lockPayloads, lockRetention, tracesOfRuns } from "./sql/expiry.js";
import { eraseLearned } from "./sql/learning.js";

const LISTED_RUNS = 100;

/** Removes one person's data in one commit. A dry run does the same work, and rolls it back. */
export async function erase(
  db: Db,
  redact: RedactSettings,
  actor: string,
  request: EraseRequest,
): Promise<EraseReport> {
  const { reason, value, dryRun } = request;
  if (value !== undefined && reason.toLowerCase().includes(value.toLowerCase())) {
    throw new InputError("the reason is kept for ever, so it must not hold the value. Name the request instead");
  }
  const found = await search(db, redact, request);
  return db.transaction(async (tx) => {
    // A trace that was being packed meanwhile would escape its deletion.
    await lockRetention(tx);
    await tx.script("SAVEPOINT erasure");
    await standInForKeyLocks(tx);
    const runs = await lockWithMerged(tx, [...found.runPks]);
    const pks = runs.map(({ pk }) => pk);
    const traceIds = [...found.traceIds, ...(await tracesOfRuns(tx, pks))];
    const ofApprovals = await eraseApprovals(tx, traceIds, [...found.entryIds]);
    const entries = await lockPayloads(tx, pks, [...found.entryIds, ...ofApprovals]);
    const removed = { payloads: entries.length, ...(await eraseCopies(tx, found, pks, traceIds)) };
    const report = { dryRun, runs: runs.length, runIds: runs.slice(0, LISTED_RUNS).map(({ id }) => id), removed };
    if (dryRun) {
      await tx.script("ROLLBACK TO erasure");
      return { ...report, entry: null };
    }
    const by = found.needle ? "value" : request.row ? "row" : "run";
    const payload = { by, reason, runs: runs.length, removed, entries };
    const [entry = 0] = await appendAudit(tx, [{ kind: "erasure", scope: PRODUCTION, actor, payload }]);
    await blankPayloads(tx, entries, entry);
    return { ...report, entry };
  });
}

/** All that lies outside the trail. */
async function eraseCopies(tx: Sql, found: Found, pks: number[], traceIds: string[]): Promise<Record<string, number>> {
  await forgetRuns(tx, pks);
  await emptyRuns(tx, pks);
  const canaryCases = await eraseCases(tx, [...found.runPks, ...pks]);
  const text = found.needle && (await eraseText(tx, found.needle));
  let learnedSets = 0;
  // The store of an earlier release has neither of these, and is erased from as it is.
  if (found.needle && (await keepsLearnedSets(tx))) {
    await eraseProblems(tx, found.needle);
    learnedSets = await eraseLearned(tx, found.needle);
  }
  // Late in the transaction, since capture waits for the lock that this takes on its source.
  const journal = await eraseJournal(tx, found.journal, traceIds);
  return {
    ...(await eraseTraces(tx, traceIds)),
    journal,
    ...text,
    ...(learnedSets > 0 && { learnedSets }),
    ...(canaryCases > 0 && { canaryCases }),
  };
}
