import type { Logger } from "pino";
import { forgetRuns } from "../alerts/record.js";
import { appendAudit, MONITOR_ACTOR } from "../audit/entries.js";
import type { AuditSettings } from "../audit/settings.js";
import { type Loop, startLoop } from "../lib/loop.js";
import { PRODUCTION } from "../model/scope.js";
import type { Db, Sql } from "../store/db.js";
import { repackRuns } from "./repack.js";
import { expireApprovals } from "./sql/approvals.js";
import {
  archiveRuns,
  blankPayloads,
  deleteRuns,
  deleteScope,
  lockExpiredEntries,
  lockExpiredRuns,
  lockPayloads,
  lockRunsOfScope,
  oldestScope,
  sweepStrays,
  tryLockRetention,
} from "./sql/expiry.js";
import { expireLearning } from "./sql/learning.js";

const RUNS_PER_STEP = 500;
const ROWS_PER_STEP = 5000;
const REPACK_AFTER_MS = 600_000;
const EXPIRE_EVERY_MS = 600_000;

export function startRetention(db: Db, log: Logger, retention: AuditSettings["retention"]): Loop {
  return startLoop("retention", log, EXPIRE_EVERY_MS, () => expireSome(db, retention, Date.now()));
}

/**
 * Removes a bounded share of what is too old, or packs some of what stays. True while more is waiting.
 * One node does so at a time.
 */
export async function expireSome(db: Db, retention: AuditSettings["retention"], nowMs: number): Promise<boolean> {
  const spansMs = Math.min(retention.spans, retention.runs);
  const jobs: [ageMs: number, job: (tx: Sql, before: Date) => Promise<boolean>][] = [
    [retention.runs, expireProduction],
    [retention.runs, expireOtherEntries],
    [retention.runs, (tx, before) => expireLearning(tx, before).then(() => false)],
    [retention.runs, (tx, before) => expireApprovals(tx, before).then(() => false)],
    [retention.canary, expireCanary],
    [retention.spans, async (tx, before) => (await archiveRuns(tx, before, RUNS_PER_STEP)) === RUNS_PER_STEP],
    [spansMs, (tx, before) => sweepStrays(tx, "spans", before, ROWS_PER_STEP)],
    [spansMs, (tx, before) => sweepStrays(tx, "changes", before, ROWS_PER_STEP)],
    [REPACK_AFTER_MS, (tx, before) => repackRuns(tx, before, RUNS_PER_STEP)],
  ];
  // Later jobs wait for earlier ones, or they would archive and pack runs that are about to leave.
  for (const [ageMs, job] of jobs.filter(([ageMs]) => ageMs < nowMs)) {
    if (await db.transaction(async (tx) => (await tryLockRetention(tx)) && job(tx, new Date(nowMs - ageMs))))
      return true;
  }
  return false;
}

async function expireProduction(tx: Sql, before: Date): Promise<boolean> {
  const pks = await lockExpiredRuns(tx, before, RUNS_PER_STEP);
  await expireRuns(tx, pks, before);
  return pks.length === RUNS_PER_STEP;
}

async function expireOtherEntries(tx: Sql, before: Date): Promise<boolean> {
  const ids = await lockExpiredEntries(tx, before, RUNS_PER_STEP);
  await expirePayloads(tx, ids, before);
  return ids.length === RUNS_PER_STEP;
}

async function expireCanary(tx: Sql, before: Date): Promise<boolean> {
  const scope = await oldestScope(tx, before);
  if (scope === undefined) return false;
  const pks = await lockRunsOfScope(tx, scope, RUNS_PER_STEP);
  await expireRuns(tx, pks, before);
  if (pks.length < RUNS_PER_STEP) await deleteScope(tx, scope);
  return true;
}

async function expireRuns(tx: Sql, pks: number[], before: Date): Promise<void> {
  if (pks.length === 0) return;
  await expirePayloads(tx, await lockPayloads(tx, pks), before);
  await forgetRuns(tx, pks);
  await deleteRuns(tx, pks);
}

async function expirePayloads(tx: Sql, entries: number[], before: Date): Promise<void> {
  if (entries.length === 0) return;
  const payload = { before, entries };
  const [id = 0] = await appendAudit(tx, [{ kind: "expiry", scope: PRODUCTION, actor: MONITOR_ACTOR, payload }]);
  await blankPayloads(tx, entries, id);
}
