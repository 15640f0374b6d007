import { z } from "zod";

/** One turn of a run's conversation. */
export const Message = z.object({
  role: z.enum(["user", "assistant"]),
  text: z.string(),
  /** How many of the run's calls were made before it. */
  afterCalls: z.int().min(0),
});
export type Message = z.infer<typeof Message>;
