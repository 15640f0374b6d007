// What the API says of approvals to people. What it says to agents is in model/gate.ts.
import { z } from "zod";
import { Json } from "../lib/json.js";
import { RowChange } from "../model/change.js";
import { Approval, ApprovalReason } from "../model/gate.js";

const Time = z.iso.datetime();

export const ApprovalState = Approval.shape.state;
export type ApprovalState = z.infer<typeof ApprovalState>;

export const ApprovalSummary = z.object({
  id: z.string(),
  state: ApprovalState.describe("`expired`: nobody decided in time. A decision stays as it was made"),
  agent: z.string(),
  tool: z.string(),
  rules: z.array(z.string()).describe("Those that asked. `tool` is the tool's own option"),
  rowCount: z.int(),
  runId: z.string().nullable().describe("Null until the call's span has arrived"),
  askedAt: Time,
  expiresAt: Time,
  decidedBy: z.string().nullable(),
  endedAt: Time.nullable(),
});
export type ApprovalSummary = z.infer<typeof ApprovalSummary>;

/** What a dry run did, once redacted. */
export const Preview = z.object({
  args: Json.optional(),
  reasons: z.array(ApprovalReason),
  changes: z.array(RowChange),
  hiddenColumns: z.array(z.string()).describe("Written by the call and dropped by redaction, as `table.column`"),
});
export type Preview = z.infer<typeof Preview>;

export const ApprovalDetail = ApprovalSummary.extend({
  preview: Preview.nullable().describe("Null once it has expired from the audit trail or was erased"),
  note: z.string().nullable(),
});
export type ApprovalDetail = z.infer<typeof ApprovalDetail>;

export const ApprovalDecision = z.strictObject({
  decision: z.enum(["approved", "declined"]),
  note: z.string().trim().max(2000).optional().describe("The agent is told this too"),
});
export type ApprovalDecision = z.infer<typeof ApprovalDecision>;
