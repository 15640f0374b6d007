// What has been learned of one agent's tools. It is plain JSON, and holds no run's values but a contract's constants.
import { z } from "zod";

/** What the stock checks go by, from a tool's first calls on. */
export const Profile = z.object({
  /** Whether calls write, by the action that they pick. A tool with one job has the action "". */
  actions: z.array(z.object({ action: z.string(), writes: z.boolean() })),
  /** The tables that it has been seen to write. */
  tables: z.array(z.string()),
  /** The most rows that one call wrote, rounded up. Absent until several calls have been seen. */
  mostRows: z.number().optional(),
});
export type Profile = z.infer<typeof Profile>;

export const LearnedTool = z.object({
  tool: z.string(),
  /** The successful calls that nothing was wrong with, since the tool last changed. */
  callsSeen: z.number(),
  callsNeeded: z.number(),
  /** `changed`: its calls stopped fitting its contract, which is being learned again. */
  state: z.enum(["learning", "learned", "changed"]),
  /** A sentence on the last change that was noticed. */
  change: z.string().optional(),
  /** The rule that its findings name. */
  rule: z.string().optional(),
  /** A rule file that adopts its contract. */
  yaml: z.string().optional(),
  profile: Profile.optional(),
});
export type LearnedTool = z.infer<typeof LearnedTool>;

export const LearnedSet = z.object({
  /** A digest of all that affects judging, which the counts do not. */
  version: z.string(),
  tools: z.array(LearnedTool),
  /** Digests of the sorts of stock finding that are a tool's habit, or were called a false alarm. */
  accepted: z.array(z.string()).default([]),
  /** The stock checks that hold only for an agent that keeps to them, and that this one does keep to. */
  customs: z.array(z.string()).default([]),
  /** So many runs have been seen that a tool which is not listed is a rare one. */
  isSeasoned: z.boolean().default(false),
});
export type LearnedSet = z.infer<typeof LearnedSet>;
