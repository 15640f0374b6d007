import { randomBytes } from "node:crypto";
import { TOKEN_AUTH } from "./requests.js";

export const APPROVER = "token-of-the-approver-role";
export const APPROVER_AUTH = {
  tokens: [...TOKEN_AUTH.tokens, { name: "approver", role: "approver", token: APPROVER }],
};

const hex = (bytes: number) => randomBytes(bytes).toString("hex");

/** What an SDK posts after the dry run of a large refund. Each has a key of its own. */
export function approvalRequest(fields = {}) {
  const order = { id: 7, status: "paid", total: "900.00" };
  const refund = { id: 31, order_id: 7, amount: "900.00", reason: "damaged" };
  return {
    key: hex(32),
    agent: "support",
    traceId: hex(16),
    spanId: hex(8),
    tool: "create_refund",
    args: { order_id: 7, amount: 900 },
    reasons: [{ rule: "large-refund", message: "A refund of 900.00 is over the limit." }],
    changes: [
      { table: "refunds", op: "insert", key: { id: 31 }, before: null, after: refund },
      { table: "orders", op: "update", key: { id: 7 }, before: order, after: { ...order, status: "refunded" } },
    ],
    ...fields,
  };
}
