import { z } from "zod";
import { Json } from "../lib/json.js";

/** One tool call. */
export const Call = z.object({
  /** The call's span id. In a recorded run, its place: "call-1". */
  id: z.string(),
  traceId: z.string().optional(),
  tool: z.string(),
  /** Absent when no span carried it. */
  args: Json.optional(),
  ok: z.boolean(),
  /** Absent when no span carried it, and on a failed call. */
  result: Json.optional(),
  error: z.string().optional(),
  /** The id that the model gave the call. A retry may repeat it. */
  toolCallId: z.string().optional(),
  startMs: z.number(),
  endMs: z.number(),
  /** Why `args` or `result` is absent, where that is known: hidden, or cut by an attribute limit. */
  hidden: z.object({ args: z.string().optional(), result: z.string().optional() }).optional(),
  /** The span says that this call's writes carry a marker, so their absence proves something. */
  marked: z.boolean().optional(),
  /** The span says that this tool never writes. */
  readOnly: z.boolean().optional(),
  /** The table of each snapshot that the call posts. */
  snapshots: z.array(z.string()).optional(),
});
export type Call = z.infer<typeof Call>;
