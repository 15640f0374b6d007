// Taking approvals out. All that one holds of a person is in its audit payloads, and in messages not yet sent.
import { endApproval } from "../../approvals/approvals.js";
import { lockApprovalsOf } from "../../approvals/sql.js";
import type { Sql } from "../../store/db.js";

export async function expireApprovals(tx: Sql, before: Date): Promise<void> {
  await tx.query("DELETE FROM approvals WHERE expires_at < $1 AND state <> 'pending'", [before]);
}

/**
 * Gives the entries of the approvals that these traces asked for, or that these entries asked for. One that still
 * waits is ended, since nobody could see what they approve.
 */
export async function eraseApprovals(tx: Sql, traceIds: string[], entryIds: number[]): Promise<number[]> {
  // The store of an earlier release has none, and is erased from as it is.
  if ((await tx.query("SELECT WHERE to_regclass('approvals') IS NULL")).length > 0) return [];
  const approvals = await lockApprovalsOf(tx, traceIds, entryIds);
  for (const approval of approvals)
    if (approval.state === "pending") await endApproval(tx, { receivers: [] }, approval);
  return approvals.flatMap(({ requestEntry, endEntry }) => [requestEntry, ...(endEntry === null ? [] : [endEntry])]);
}
