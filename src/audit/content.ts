// Holds an entry's payload against its digest, and against the rows that lists and pages read in its place.

import { PRODUCTION } from "../model/scope.js";
import type { Sql } from "../store/db.js";
import { payloadMatches } from "./chain.js";
import { broken, checkPayload, checkRunId, payloadRemoved, type Stated, statedRunId } from "./flaw.js";
import type { PayloadState } from "./removals.js";
import { type EntryWithRun, firstMisledRun, readEntry } from "./sql/chain.js";

export async function checkContent(sql: Sql, entry: EntryWithRun, state: PayloadState): Promise<void> {
  const { id, kind, scope, run, payload } = entry;
  if (state === "missing") payloadRemoved(entry);
  if (run && run.scope !== scope) broken("run_altered", id, `the run of entry ${id} was moved to scope ${run.scope}`);
  if (payload === null) return;
  checkPayload(entry);
  if (!run && kind === "verdict" && scope === PRODUCTION)
    broken("run_altered", id, `the run of entry ${id} was removed`);
  if (!run) return;
  const stated: Stated | null = JSON.parse(payload);
  checkRunId(id, run.id, statedRunId(kind, stated) ?? (await runIdInVerdict(sql, run.entryId)));
  if (run.entryId === id) checkVerdict(id, run, stated);
  if (kind === "review" && stated?.decision) checkReview(entry, stated);
  if (kind === "review" && stated?.withdraws && stated.withdraws !== entry.review?.entryId)
    broken("run_altered", id, `run ${JSON.stringify(run.id)} does not show the withdrawal of its entry ${id}`);
}

/** For an entry that does not name its run itself, such as an export. */
async function runIdInVerdict(sql: Sql, id: number | null): Promise<string | undefined> {
  const entry = id === null ? undefined : await readEntry(sql, id);
  return entry && payloadMatches(entry) ? statedRunId(entry.kind, JSON.parse(entry.payload ?? "")) : undefined;
}

function checkVerdict(id: number, run: NonNullable<EntryWithRun["run"]>, stated: Stated | null): void {
  const words = (shown?: { verdict: string; silent: boolean }): string =>
    `"${shown?.silent ? "silent " : ""}${shown?.verdict}"`;
  const differ = (shown: string, sealed: string): void => {
    if (shown !== sealed)
      broken("run_altered", id, `run ${JSON.stringify(run.id)} shows ${shown}, but its entry ${id} says ${sealed}`);
  };
  differ(words(run), words(stated?.verdict));
  differ(`revision ${run.revision}`, `revision ${stated?.revision ?? run.revision}`);
}

function checkReview({ id, run, review }: EntryWithRun, { decision, revision }: Stated): void {
  if (review?.entryId === id && review.decision === decision && review.revision === revision) return;
  const message = `run ${JSON.stringify(run?.id)} does not show the review of its entry ${id}: "${decision}", of revision ${revision}`;
  broken("run_altered", id, message);
}

const FAULTS = {
  verdict: "does not show its latest verdict entry",
  revisions: "has had more verdicts than it has entries for",
  review: "shows a review that no entry records",
  withdrawal: "and its entries differ on which review was taken back",
};

/** What a run's row has, and no entry says. Without `pk` it checks every run. */
export async function checkRunRows(sql: Sql, pk?: number): Promise<void> {
  const run = await firstMisledRun(sql, pk);
  if (run) broken("run_altered", run.latest, `run ${JSON.stringify(run.id)} ${FAULTS[run.fault]}`);
}
