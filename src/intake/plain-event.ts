// The JSON events of agents that have no OpenTelemetry. Each becomes one span, so a repeat changes nothing.

import { z } from "zod";
import { InputError, messageOf } from "../lib/errors.js";
import { Json, nestsDeeperThan, parseJson } from "../lib/json.js";
import { Expectation } from "../model/expectation.js";
import type { Span } from "../model/span.js";
import type { IntakeSettings } from "./settings.js";
import { nameOf } from "./span.js";

const Traceparent = z
  .string()
  .regex(
    /^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/,
    'expected a W3C traceparent: "00-", 32 lower-case hex digits, "-", 16 more, "-01"',
  )
  .transform((text) => ({ traceId: text.slice(3, 35), spanId: text.slice(36, 52) }));

const Time = z.iso
  .datetime({ offset: true, error: 'expected a time such as "2026-01-31T09:30:00.250Z"' })
  .transform(Date.parse)
  .refine((ms) => ms >= 0, "expected a time since 1970");

/** Many languages write null for a field that is not set. */
const optional = <T extends z.ZodType>(schema: T) => schema.nullish().transform((value) => value ?? undefined);
const Name = z
  .string()
  .min(1)
  .transform((name) => nameOf(name));

const common = {
  traceparent: Traceparent,
  runId: Name,
  agent: Name,
  agentVersion: optional(Name),
  schema: optional(Name),
  startedAt: Time,
  endedAt: Time,
};

const PlainEvent = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.literal("tool_call"),
    ...common,
    tool: Name,
    toolCallId: optional(Name),
    args: Json.optional(),
    ok: z.boolean(),
    result: Json.optional(),
    error: optional(z.string()),
    marked: optional(z.boolean()),
    readOnly: optional(z.boolean()),
  }),
  z.strictObject({
    type: z.literal("run_end"),
    ...common,
    calls: z.array(Traceparent),
    reply: optional(z.string()),
    failed: optional(z.boolean()),
    expectation: optional(Expectation),
  }),
]);

export function readPlainEvent(bytes: Uint8Array, limits: IntakeSettings): Span {
  const event = parseEvent(bytes, limits);
  const { traceparent, runId, agent, agentVersion, schema } = event;
  const span = { ...traceparent, startMs: event.startedAt, endMs: event.endedAt, runId, agent, agentVersion, schema };
  if (event.type === "tool_call") {
    const { tool, toolCallId, args, ok, marked, readOnly } = event;
    const outcome = ok ? { result: event.result } : { error: event.error };
    return { ...span, call: { tool, toolCallId, args, ok, ...outcome, marked, readOnly } };
  }
  const calls = event.calls.map(({ spanId }) => spanId);
  if (calls.includes(span.spanId)) throw new InputError("traceparent: a run_end needs a span id of its own");
  const { reply, failed, expectation } = event;
  return { ...span, isAgent: true, end: { calls }, reply, failed, expectation };
}

function parseEvent(bytes: Uint8Array, limits: IntakeSettings): z.infer<typeof PlainEvent> {
  if (bytes.length > limits.maxBodyBytes) throw new InputError(`the event is over ${limits.maxBodyBytes} bytes`);
  let json: Json;
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    if (nestsDeeperThan(limits.maxDepth, text)) throw new Error(`it nests deeper than ${limits.maxDepth} levels`);
    json = parseJson(text);
  } catch (cause) {
    throw new InputError(`bad JSON: ${messageOf(cause)}`, { cause });
  }
  const { data, error } = PlainEvent.safeParse(json);
  if (!error) return data;
  throw new InputError(error.issues.map(({ path, message }) => `${path.join(".") || "event"}: ${message}`).join("; "));
}
