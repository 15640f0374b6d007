import { z } from "zod";
import type { Json } from "../lib/json.js";

/** One turn of a run's conversation. */
export const Message = z.object({
  role: z.enum(["user", "assistant"]),
  text: z.string(),
  /** How many of the run's calls were made before it. */
  afterCalls: z.int().min(0),
});
export type Message = z.infer<typeof Message>;

/** A message as one span shows it. */
export interface SpanMessage extends Pick<Message, "role" | "text"> {
  /** When it was said, where the span tells. */
  atMs?: number;
  /** How many tool calls follow it in the list that it came in. */
  callsAfter?: number;
  /** A keyed hash of the text before redaction, by which copies that were redacted differently are matched. */
  digest?: string;
}

/** What one span shows of the conversation. */
export interface Talk {
  /** The latest messages of the history that the span started with. */
  input: SpanMessage[];
  /** What was said during the span. */
  output: SpanMessage[];
  /** How many messages came before those of `input`. Earlier spans usually hold them. */
  skipped?: number;
  /** Some text was over a limit or could not be read. */
  cut?: boolean;
  /** The application itself gave these messages, so they are what its user saw. */
  stated?: boolean;
  /** The tool calls and results in the history, from which redaction learns what to hide. It is never stored. */
  toolUses?(): ToolUse[];
}

export interface ToolUse {
  tool: string;
  args?: Json;
  result?: Json;
}
