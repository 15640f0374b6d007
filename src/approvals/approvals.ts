// An approval's life: it is asked for, and then decided once or left to expire. Each step is one commit with its
// audit entry and its messages.
import { randomBytes } from "node:crypto";
import { announceApproval } from "../alerts/approval-messages.js";
import type { AlertSettings } from "../alerts/settings.js";
import { appendAudit, MONITOR_ACTOR } from "../audit/entries.js";
import { HttpError } from "../lib/errors.js";
import { type Loop, startLoop } from "../lib/loop.js";
import type { ApprovalRequest } from "../model/gate.js";
import { PRODUCTION } from "../model/scope.js";
import { label, type Sql } from "../store/db.js";
import { lockKeys } from "../store/lease.js";
import type { ApprovalsContext } from "./context.js";
import { previewOf } from "./preview.js";
import type { ApprovalDecision } from "./schemas.js";
import {
  type ApprovalRow,
  countWaiting,
  insertApproval,
  lockApproval,
  lockOverdue,
  markEnded,
  newestApproval,
  payloadOf,
} from "./sql.js";
import { stateOf, summaryOf } from "./views.js";

const EXPIRE_EVERY_MS = 2000;
const EXPIRE_AT_ONCE = 100;

/** Gives the newest approval of the request's key. It makes one where there is none, or that one is to be replaced. */
export async function askApproval(
  context: ApprovalsContext,
  askedBy: string,
  request: ApprovalRequest,
): Promise<ApprovalRow> {
  const { key, replaces, traceId, spanId, runId, expiresInMs = Number.POSITIVE_INFINITY } = request;
  const { expireAfter, maxPending } = context.settings;
  const [agent, tool] = [label(request.agent), label(request.tool)];
  const id = randomBytes(16).toString("hex");
  const preview = previewOf(context, request);
  const approval = await context.db.transaction(async (tx) => {
    await lockKeys(tx, [`approvals ${agent}`]);
    const newest = await newestApproval(tx, agent, key);
    if (newest && (newest.id !== replaces || stateOf(newest) === "pending")) return newest;
    if ((await countWaiting(tx, agent)).count >= maxPending) {
      throw new HttpError(429, `${maxPending} calls of ${agent} wait for approval already (approvals.maxPending)`);
    }
    const payload = { approval: id, state: "pending", agent, tool, runId, traceId, spanId, ...preview };
    const [requestEntry = 0] = await appendAudit(tx, [
      { kind: "approval", scope: PRODUCTION, actor: askedBy, payload },
    ]);
    const made = await insertApproval(tx, {
      ...{ id, agent, key, tool, traceId, spanId, askedBy, requestEntry },
      rules: [...new Set(request.reasons.map(({ rule }) => label(rule)))],
      rowCount: request.changes.length,
      lifetimeMs: Math.min(expiresInMs, expireAfter),
    });
    await announceApproval(tx, context.alerts.settings, { ...summaryOf(made), reasons: preview.reasons });
    return made;
  });
  if (approval.id === id) context.onState(agent, "pending");
  return approval;
}

/** `mayBeOwn` is for a monitor with no login, where agents and people all have the same name. */
export async function decideApproval(
  context: ApprovalsContext,
  id: string,
  { name, mayBeOwn }: { name: string; mayBeOwn: boolean },
  { decision, note }: ApprovalDecision,
): Promise<ApprovalRow> {
  const [approval, isNew] = await context.db.transaction(async (tx): Promise<[ApprovalRow, boolean]> => {
    const found = await lockApproval(tx, id);
    if (!found) throw new HttpError(404, "no such approval");
    // The answer to the first try may have been lost.
    if (found.state === decision && found.decidedBy === name) return [found, false];
    if (found.decidedBy !== null) throw new HttpError(409, `it was already ${found.state} by ${found.decidedBy}`);
    if (stateOf(found) === "expired") throw new HttpError(409, "it has expired. The agent must ask again");
    if (found.askedBy === name && !mayBeOwn) {
      throw new HttpError(403, `${name} asked for this approval, so somebody else must decide it`);
    }
    if (decision === "approved" && !(await payloadOf(tx, found.requestEntry))) {
      throw new HttpError(409, "its rows are no longer kept, so it cannot be approved");
    }
    return [await endApproval(tx, context.alerts.settings, found, { decision, note, by: name }), true];
  });
  if (isNew) context.onState(approval.agent, decision);
  return approval;
}

/** The caller holds the lock of a pending approval. With no decision it expires. */
export async function endApproval(
  tx: Sql,
  audience: Pick<AlertSettings, "receivers">,
  { id, agent, tool, runPk, requestEntry }: ApprovalRow,
  decided?: ApprovalDecision & { by: string },
): Promise<ApprovalRow> {
  const state = decided?.decision ?? "expired";
  const payload = { approval: id, state, requestEntry, agent, tool, note: decided?.note || undefined };
  const [endEntry = 0] = await appendAudit(tx, [
    { kind: "approval", scope: PRODUCTION, runPk: runPk ?? undefined, actor: decided?.by ?? MONITOR_ACTOR, payload },
  ]);
  const ended = await markEnded(tx, { id, state, decidedBy: decided?.by ?? null, endEntry });
  await announceApproval(tx, audience, summaryOf(ended));
  return ended;
}

/** This only records expiries. An approval is over at its time whether or not any node runs. */
export function startExpiringApprovals(context: ApprovalsContext): Loop {
  return startLoop("expiring approvals", context.log, EXPIRE_EVERY_MS, async () => {
    const overdue = await context.db.transaction(async (tx) => {
      const locked = await lockOverdue(tx, EXPIRE_AT_ONCE);
      for (const approval of locked) await endApproval(tx, context.alerts.settings, approval);
      return locked;
    });
    for (const { agent } of overdue) context.onState(agent, "expired");
    return overdue.length === EXPIRE_AT_ONCE;
  });
}
