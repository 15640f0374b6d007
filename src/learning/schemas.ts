// What the API says of stock and learned checks.
import { z } from "zod";
import { LearnedTool } from "../engine/learn/learned-set.js";
import { Time } from "../lib/time.js";

const Check = z.object({
  id: z.string().describe("The rule that its findings name"),
  off: z.enum(["settings", "switch"]).nullable().describe("What turned it off"),
  hits: z.number().describe("Runs whose latest revision has a finding of this check"),
  confirmed: z.number().describe("Those of them that were reviewed as confirmed or fixed"),
  falseAlarms: z.number(),
});
export type Check = z.infer<typeof Check>;

export const StockCheck = Check.extend({ text: z.string() });
export type StockCheck = z.infer<typeof StockCheck>;

export const ToolProgress = LearnedTool.pick({
  tool: true,
  state: true,
  callsSeen: true,
  callsNeeded: true,
  change: true,
  yaml: true,
}).extend({ changedAt: Time.optional().describe("When `change` was noticed") });
export type ToolProgress = z.infer<typeof ToolProgress>;

export const LearnedCheck = z.object({
  ...Check.shape,
  ...ToolProgress.shape,
  agent: z.string(),
  written: z.boolean().describe("A written contract covers the tool, and takes this one's place"),
  offered: z.boolean().describe("Reviewers keep confirming it, so it is worth adopting as a written rule"),
  file: z.string().describe("A name for its rule file"),
});
export type LearnedCheck = z.infer<typeof LearnedCheck>;

export const ChecksReply = z.object({
  enabled: z.boolean(),
  from: Time.describe("Hits are those of runs that started at or after this time"),
  stock: z.array(StockCheck),
  learned: z.array(LearnedCheck),
});
export type ChecksReply = z.infer<typeof ChecksReply>;

export const Switch = z.strictObject({ off: z.boolean(), reason: z.string().trim().max(1000).optional() });
export type Switch = z.infer<typeof Switch>;
