import { z } from "zod";
import { canonicalJson, Json } from "../lib/json.js";
import { Finding } from "./finding.js";

/** What the gate did with a call: stopped it and rolled its writes back, or let it through, perhaps with findings. */
export const GateOutcome = z.object({
  outcome: z.enum(["allowed", "blocked", "declined", "waiting", "inconclusive"]),
  findings: z.array(Finding).optional(),
  /** The tool is on trial: the gate judged the call, and would not have stopped it. */
  shadow: z.boolean().optional(),
  /** The id of the approval that it waits for, was declined by, or has used. */
  approval: z.string().max(100).optional(),
});
export type GateOutcome = z.infer<typeof GateOutcome>;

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
  /** A failed call's code: a SQLSTATE, an HTTP status, a JSON-RPC code or an error's name. */
  errorCode: z.string().optional(),
  /** It stopped to wait for a person or another system, and may be run again. It is not `ok`, and has no error. */
  paused: z.boolean().optional(),
  /** The id that the model gave the call. A retry may repeat it. */
  toolCallId: z.string().optional(),
  /** The span id of the model's latest answer before the call, where its trace shows one. */
  answerId: z.string().optional(),
  startMs: z.number(),
  endMs: z.number(),
  /** Why `args` or `result` is absent, where that is known: hidden, or cut by an attribute limit. */
  hidden: z.object({ args: z.string().optional(), result: z.string().optional() }).optional(),
  /** The span says that this call's writes carry a marker, so their absence proves something. */
  marked: z.boolean().optional(),
  /** The span says that some of its writes went out with no marker, so their absence proves nothing. */
  missedMarker: z.boolean().optional(),
  /** The span says that this tool never writes. */
  readOnly: z.boolean().optional(),
  /** The table of each snapshot that the call posts. */
  snapshots: z.array(z.string()).optional(),
  gate: GateOutcome.optional(),
});
export type Call = z.infer<typeof Call>;

/**
 * Groups calls, given in start order, into the tries of each: retries, and a pause with its resumption.
 * Tries share the model's id, the tool and the arguments. Some providers use an id again in every answer,
 * so a new answer in between makes a new call.
 */
export function groupTries(calls: Call[]): Call[][] {
  const groups: Call[][] = [];
  const open = new Map<string, { tries: Call[]; answerId?: string }>();
  for (const call of calls) {
    const { toolCallId, tool, args, answerId } = call;
    const key = toolCallId && args !== undefined ? canonicalJson([toolCallId, tool, args]) : undefined;
    const earlier = key === undefined ? undefined : open.get(key);
    if (earlier && (answerId === undefined || answerId === earlier.answerId || earlier.tries.at(-1)?.paused)) {
      earlier.tries.push(call);
      earlier.answerId = answerId ?? earlier.answerId;
      continue;
    }
    const tries = [call];
    groups.push(tries);
    if (key !== undefined) open.set(key, { tries, answerId });
  }
  return groups;
}
