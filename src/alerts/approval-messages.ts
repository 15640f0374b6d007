// Tells the receivers that asked for it of approvals. These are no incidents, and silences do not hold them back.
import { plural } from "../engine/judge/wording.js";
import type { Approval, ApprovalReason } from "../model/gate.js";
import type { Sql } from "../store/db.js";
import type { Envelope } from "./message.js";
import { clip, safeText } from "./page.js";
import { concerns } from "./routing.js";
import type { AlertSettings } from "./settings.js";
import { dropApprovalDeliveries, queueApprovalDeliveries } from "./sql/deliveries.js";

const MAX_REASONS = 10;

/** What a message says of an approval. Its rows are shown only after sign-in. */
export interface ApprovalNotice {
  id: string;
  state: Approval["state"];
  agent: string;
  tool: string;
  rules: string[];
  rowCount: number;
  expiresAt: string;
  decidedBy: string | null;
  /** Only of a request. */
  reasons?: ApprovalReason[];
}

export interface ApprovalMessage extends Envelope {
  approval: ApprovalNotice;
}

/** A request that is over before it could be delivered is not sent. */
export async function announceApproval(
  tx: Sql,
  { receivers }: Pick<AlertSettings, "receivers">,
  given: ApprovalNotice,
): Promise<void> {
  const { id, state, agent, tool, rules, rowCount, expiresAt, decidedBy } = given;
  if (state !== "pending") await dropApprovalDeliveries(tx, id);
  const hearers = receivers.filter(
    (receiver) =>
      "approvals" in receiver &&
      receiver.approvals !== "none" &&
      rules.some((rule) => concerns(receiver, { agent, rule })),
  );
  const reasons = given.reasons
    ?.slice(0, MAX_REASONS)
    .map(({ rule, message }) => ({ rule: clip(rule, 200), message: safeText(message) }));
  await queueApprovalDeliveries(
    tx,
    hearers.map(({ name }) => name),
    state === "pending" ? "approval.requested" : "approval.ended",
    { id, state, agent, tool, rules, rowCount, expiresAt, decidedBy, reasons },
  );
}

export function composeApprovalMessage(
  parts: Pick<ApprovalMessage, "id" | "type" | "createdAt" | "approval">,
  baseUrl: string,
): ApprovalMessage {
  const { id, state, agent, tool, rowCount, expiresAt, decidedBy, reasons = [] } = parts.approval;
  const until = `${expiresAt.slice(0, 16).replace("T", " ")} UTC`;
  const [summary, details] = {
    pending: [
      `${agent} asks for approval to run ${tool}`,
      [...reasons.map(({ message }) => message), `It would change ${plural(rowCount, "row")}. Decide by ${until}.`],
    ],
    approved: [`${decidedBy} approved ${tool} for ${agent}`, [`The agent may make that change once, until ${until}.`]],
    declined: [`${decidedBy} declined ${tool} for ${agent}`, ["Nothing was changed."]],
    expired: [`The request of ${agent} to run ${tool} has expired`, ["Nobody decided, and nothing was changed."]],
  }[state] as [string, string[]];
  const links = { approval: `${baseUrl}/approvals/${id}` };
  return { ...parts, summary: summary.replace(/\s+/g, " "), details: details.join("\n"), links };
}
