// An approval as people see it, and as its agent does.
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../lib/backoff.js";
import { HttpError } from "../lib/errors.js";
import type { Approval } from "../model/gate.js";
import type { Sql } from "../store/db.js";
import type { ApprovalsContext } from "./context.js";
import { type ApprovalDetail, type ApprovalState, type ApprovalSummary, Preview } from "./schemas.js";
import { type ApprovalRow, findApproval, payloadOf } from "./sql.js";

/** The decision may be made on any node, so a wait reads the store. */
const POLL = { firstMs: 50, maxMs: 1000, factor: 1.3 };

export function stateOf({ state, isOver }: ApprovalRow): ApprovalState {
  return state === "pending" && isOver ? "expired" : state;
}

export async function requireApproval(sql: Sql, id: string | undefined): Promise<ApprovalRow> {
  const approval = await findApproval(sql, id ?? "");
  if (!approval) throw new HttpError(404, "no such approval");
  return approval;
}

export function summaryOf(approval: ApprovalRow): ApprovalSummary {
  const { id, agent, tool, rules, rowCount, runId, askedAt, expiresAt, decidedBy, endedAt } = approval;
  const times = { askedAt: askedAt.toISOString(), expiresAt: expiresAt.toISOString() };
  const ending = { decidedBy, endedAt: endedAt?.toISOString() ?? null };
  return { id, state: stateOf(approval), agent, tool, rules, rowCount, runId, ...times, ...ending };
}

async function noteOf(sql: Sql, { endEntry }: ApprovalRow): Promise<string | undefined> {
  return (await payloadOf<{ note?: string }>(sql, endEntry))?.note;
}

export async function detailOf(sql: Sql, approval: ApprovalRow): Promise<ApprovalDetail> {
  const request = await payloadOf(sql, approval.requestEntry);
  return {
    ...summaryOf(approval),
    preview: request ? Preview.parse(request) : null,
    note: (await noteOf(sql, approval)) ?? null,
  };
}

/** It holds no row, since an agent's token may read no evidence. Consent that is past its time is no consent. */
export async function answerOf({ db, alerts }: ApprovalsContext, approval: ApprovalRow): Promise<Approval> {
  const { id, state, isOver, expiresAt, decidedBy } = approval;
  return {
    id,
    state: isOver && state !== "declined" ? "expired" : state,
    expiresAtMs: expiresAt.getTime(),
    url: `${alerts.baseUrl()}/approvals/${id}`,
    by: decidedBy ?? undefined,
    note: await noteOf(db, approval),
  };
}

/** Ends early when the node stops or `isWanted` turns false. */
export async function awaitDecision(
  context: ApprovalsContext,
  id: string | undefined,
  waitMs: number,
  isWanted: () => boolean,
): Promise<ApprovalRow> {
  const deadline = Date.now() + waitMs;
  for (let polls = 0; ; polls++) {
    const approval = await requireApproval(context.db, id);
    const leftMs = deadline - Date.now();
    if (stateOf(approval) !== "pending" || leftMs <= 0 || context.isStopping() || !isWanted()) return approval;
    await sleep(Math.min(backoffMs(polls, POLL), leftMs));
  }
}
