// What the API takes and says about decisions and assignments.
import { z } from "zod";
import { Decision, Review } from "../runs/replies.js";
import { storable } from "../store/db.js";

const RunId = z.string().transform(storable);
const Note = z.string().trim().max(4000).optional();
const some = <Item extends z.ZodType>(item: Item) => z.array(item).min(1).max(1000);

/** What the reviewer had before them. */
export const Seen = z.strictObject({
  revision: z.int().min(1).optional().describe("The revision that was looked at. A run that has moved on is refused"),
  replaces: z
    .int()
    .nullable()
    .optional()
    .describe("The run's `reviewId` as it was seen, null included. A run on which another decision stands is refused"),
});
export type Seen = z.infer<typeof Seen>;

export const Ruling = z.strictObject({ decision: Decision, note: Note });

export const BulkReview = Ruling.extend({ runs: some(Seen.extend({ id: RunId })) });
export type BulkReview = z.infer<typeof BulkReview>;

export const Skipped = z.object({
  id: z.string(),
  reason: z.string(),
  standing: Review.optional().describe("The decision that is in the way"),
});
export type Skipped = z.infer<typeof Skipped>;

export const ReviewsReply = z.object({
  reviewed: z.array(z.string()),
  reviewIds: z.array(z.number()).describe("The decision on each of `reviewed`"),
  skipped: z.array(Skipped),
});
export type ReviewsReply = z.infer<typeof ReviewsReply>;

export const Withdrawal = z.strictObject({
  runs: some(z.strictObject({ id: RunId, reviewId: z.int().describe("The decision to take back") })),
  note: Note,
});
export type Withdrawal = z.infer<typeof Withdrawal>;

export const WithdrawalReply = z.object({ withdrawn: z.array(z.string()), skipped: z.array(Skipped) });
export type WithdrawalReply = z.infer<typeof WithdrawalReply>;

export const Release = z.strictObject({
  runs: some(RunId),
  brief: z.boolean().default(false).describe("Only the minute's hold that an open page renews, not an assignment"),
});
export type Release = z.infer<typeof Release>;

export const Assignment = Release.extend({
  takeOver: z.boolean().default(false).describe("Also those that somebody else has"),
});
export type Assignment = z.infer<typeof Assignment>;

export const AssignmentReply = z.object({
  assigned: z.array(z.string()),
  skipped: z.array(z.object({ id: z.string(), reason: z.string(), assignee: z.string().nullable() })),
});
export type AssignmentReply = z.infer<typeof AssignmentReply>;

export const IncidentToReview = z.object({
  runs: z.array(
    z.object({
      id: z.string(),
      revision: z.number(),
      assignee: z.string().nullable(),
      otherRules: z.array(z.string()).describe("The other rules that fail it"),
      otherIncidents: z.array(z.number()).describe("The other incidents that a decision would take it out of"),
    }),
  ),
});
export type IncidentToReview = z.infer<typeof IncidentToReview>;
