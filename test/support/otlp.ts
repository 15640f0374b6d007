// Hand-made OTLP requests.
import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { conversationOf } from "../../src/intake/conversation.js";
import { IntakeSettings } from "../../src/intake/settings.js";
import { splitTrace } from "../../src/intake/trace.js";
import { groupBy } from "../../src/lib/group.js";

export const TRACE = "ab".repeat(16);
export const T0 = 1_800_000_000_000;
export const id = (n: number) => n.toString(16).padStart(16, "a");

/** A span as OTLP's JSON has it. An attribute that is an object is taken as an AnyValue. Times are ms after T0. */
export function span(n: number, attributes = {}, { parent = 0, from = n, to = from + 1, ...rest } = {}) {
  const anyValue = (value) =>
    ({ string: { stringValue: value }, boolean: { boolValue: value } })[typeof value] ?? value;
  return {
    traceId: TRACE,
    spanId: id(n),
    parentSpanId: parent ? id(parent) : "",
    name: `span ${n}`,
    startTimeUnixNano: `${T0 + from}000000`,
    endTimeUnixNano: `${T0 + to}000000`,
    attributes: Object.entries(attributes).map(([key, value]) => ({ key, value: anyValue(value) })),
    ...rest,
  };
}

export const tool = (name: string, args: unknown = {}, more = {}) => ({
  "gen_ai.operation.name": "execute_tool",
  "gen_ai.tool.name": name,
  "gen_ai.tool.call.arguments": typeof args === "string" ? args : JSON.stringify(args),
  ...more,
});

export function jsonBody(...spans) {
  const resource = { attributes: [{ key: "service.name", value: { stringValue: "shop" } }] };
  return Buffer.from(JSON.stringify({ resourceSpans: [{ resource, scopeSpans: [{ spans }] }] }));
}

/** Written by OpenTelemetry's own serializer. Each span is `[spanId, attributes]`. */
export function protobufBody(...spans) {
  const shared = { resource: { attributes: { "service.name": "shop" } }, instrumentationScope: { name: "test" } };
  const readable = spans.map(([spanId, attributes]) => ({
    ...shared,
    spanContext: () => ({ traceId: TRACE, spanId, traceFlags: 1 }),
    name: "span",
    kind: 0,
    startTime: [T0 / 1000, 0],
    endTime: [T0 / 1000 + 1, 0],
    status: { code: 0 },
    attributes,
    events: [],
    links: [],
  }));
  return Buffer.from(ProtobufTraceSerializer.serializeRequest(readable));
}

/** Each run that these spans make once they are stored, with its parts, calls and conversation. */
export function runsOf(spans) {
  const stored = JSON.parse(JSON.stringify(spans));
  const parts = [...groupBy(stored, (it) => it.traceId).values()].flatMap((trace) => splitTrace(trace));
  parts.sort((a, b) => a.startMs - b.startMs);
  return [...groupBy(parts, (part) => part.name)].map(([name, own]) => {
    const calls = own.flatMap((part) => part.calls).sort((a, b) => a.startMs - b.startMs);
    return { name, parts: own, calls, ...conversationOf(own, calls) };
  });
}

export const KEEP_MESSAGES = IntakeSettings.parse({ messages: true });

/** A conversation as lines such as "0 user: Hello", each with the number of calls before it. */
export const linesOf = ({ messages = [] }) => messages.map((it) => `${it.afterCalls} ${it.role}: ${it.text}`);

/** The bytes of a plain event for a call that succeeded. */
export function toolEvent(fields) {
  const [startedAt, endedAt] = [T0, T0 + 1].map((ms) => new Date(ms).toISOString());
  const call = {
    type: "tool_call",
    traceparent: `00-${TRACE}-${id(1)}-01`,
    runId: "r",
    agent: "a",
    tool: "t",
    ok: true,
  };
  return Buffer.from(JSON.stringify({ ...call, startedAt, endedAt, ...fields }));
}
