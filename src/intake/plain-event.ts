// The JSON events of agents that have no OpenTelemetry. Each becomes one span, so a repeat changes nothing.

import { z } from "zod";
import { Budget } from "../engine/results/budget.js";
import { LargeJson, measureJson, syntaxProblem } from "../engine/results/json-text.js";
import { tooManyItems } from "../engine/results/values.js";
import { InputError, messageOf } from "../lib/errors.js";
import { Json, parseJson } from "../lib/json.js";
import { Expectation } from "../model/expectation.js";
import type { Span } from "../model/span.js";
import { packed } from "./packed.js";
import type { IntakeSettings } from "./settings.js";
import { nameOf } from "./span.js";
import { statedTalk } from "./talk.js";
import { callFrom } from "./tool-call.js";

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
    errorCode: optional(z.string()),
    paused: optional(z.boolean()),
    marked: optional(z.boolean()),
    readOnly: optional(z.boolean()),
  }),
  z.strictObject({
    type: z.literal("run_end"),
    ...common,
    calls: z.array(Traceparent),
    reply: optional(z.string()),
    messages: optional(z.array(z.strictObject({ role: z.string(), text: z.string(), at: optional(Time) }))),
    failed: optional(z.boolean()),
    expectation: optional(Expectation),
  }),
]);

/** The fields that may be too large and cost the event only themselves. */
const VALUES = ["args", "result", "messages"];
/** The items that an event may have and still wait for the store as it is. */
const PARSED_ITEMS = 200;
const MAX_FIELDS = 20;
const MAX_PROBLEMS = 10;

export function readPlainEvent(bytes: Uint8Array, limits: IntakeSettings): Span {
  const { json, items, tooLarge } = parseEvent(bytes, limits);
  const { data: event, error } = PlainEvent.safeParse(json);
  if (error) {
    const problems = error.issues.slice(0, MAX_PROBLEMS);
    throw new InputError(problems.map(({ path, message }) => `${path.join(".") || "event"}: ${message}`).join("; "));
  }
  const span = spanOf(event, tooLarge, limits);
  return items > PARSED_ITEMS ? packed(span) : span;
}

function spanOf(event: z.infer<typeof PlainEvent>, tooLarge: string[], limits: IntakeSettings): Span {
  const { traceparent, runId, agent, agentVersion, schema } = event;
  const span = { ...traceparent, startMs: event.startedAt, endMs: event.endedAt, runId, agent, agentVersion, schema };
  if (event.type === "tool_call") {
    const { tool, toolCallId, ok, paused, marked, readOnly } = event;
    const content = (name: "args" | "result") =>
      tooLarge.includes(name) ? { hidden: tooManyItems(limits.maxItems) } : { value: event[name] };
    const result = { ...content("result"), failed: !ok, paused };
    const call = callFrom({ tool, toolCallId, args: content("args"), result }, event, new Budget(limits));
    return { ...span, call: { ...call, marked, readOnly } };
  }
  const calls = event.calls.map(({ spanId }) => spanId);
  if (calls.includes(span.spanId)) throw new InputError("traceparent: a run_end needs a span id of its own");
  const { reply, failed, expectation } = event;
  const end: Span = { ...span, isAgent: true, end: { calls }, reply, failed, expectation };
  if (!limits.messages || !(event.messages || tooLarge.includes("messages"))) return end;
  const messages = event.messages?.map(({ role, text, at }) => ({ role, text, atMs: at ?? null }));
  return { ...end, talk: statedTalk(messages, end) };
}

function parseEvent(bytes: Uint8Array, limits: IntakeSettings): { json: Json; items: number; tooLarge: string[] } {
  const { maxBodyBytes, maxDepth, maxItems } = limits;
  if (bytes.length > maxBodyBytes) throw new InputError(`the event is over ${maxBodyBytes} bytes`);
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes).trim();
    const { items, depth } = measureJson(text);
    if (depth > maxDepth) throw new RangeError(`it nests deeper than ${maxDepth} levels`);
    const whole = LargeJson.or(text, items, maxItems, parseJson);
    if (!(whole instanceof LargeJson)) return { json: whole, items, tooLarge: [] };
    const names = whole.keys();
    if (names.length > MAX_FIELDS) throw new RangeError(`it has more than ${MAX_FIELDS} fields`);
    const fields = names.map((name) => [name, whole.field(name)] as const);
    const tooLarge = fields.filter(([, value]) => value instanceof LargeJson).map(([name]) => name);
    const needed = tooLarge.find((name) => !VALUES.includes(name));
    if (needed) throw new RangeError(`${needed}: ${tooManyItems(maxItems)}`);
    return { json: Object.fromEntries(fields.filter(([name]) => !tooLarge.includes(name))) as Json, items, tooLarge };
  } catch (error) {
    throw new InputError(`bad JSON: ${error instanceof SyntaxError ? syntaxProblem(error) : messageOf(error)}`);
  }
}
