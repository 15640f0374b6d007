// Acts one recorded run out as an agent would: marked writes, and the spans that tell of them.
import { type Attributes, ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import { resources, tracing } from "@opentelemetry/sdk-node";
import type { Expectation } from "../../model/expectation.js";
import { ATTRIBUTE } from "../../model/protocol.js";
import type { RecordedCall } from "../../packs/format.js";
import type { Play } from "./plan.js";
import type { Bench } from "./scratch.js";

export type Spans = tracing.ReadableSpan[];

// Sampling and limits are spelled out, since OTEL_* variables that are meant for something else would set them.
const tracer = new tracing.BasicTracerProvider({
  resource: resources.resourceFromAttributes({ "service.name": "writewatch-canary" }),
  sampler: new tracing.AlwaysOnSampler(),
  spanLimits: { attributeValueLengthLimit: Number.POSITIVE_INFINITY, attributeCountLimit: 128 },
}).getTracer("canary");

export interface Performance {
  play: Play;
  bench: Bench;
  runId: string;
  expectation?: Expectation;
  clockOffsetMs: number;
}

export async function perform({ play, bench, runId, expectation, clockOffsetMs }: Performance): Promise<Spans> {
  const { run, task } = play;
  let lastMicros = 0;
  /** Always later than the time before, so that calls keep their order. */
  const now = (laterMs = 0): [number, number] => {
    lastMicros = Math.max(lastMicros + 10, (Date.now() + clockOffsetMs + laterMs) * 1000);
    return [Math.floor(lastMicros / 1e6), (lastMicros % 1e6) * 1000];
  };
  const shared = { [ATTRIBUTE.runId]: runId, [ATTRIBUTE.runSchema]: bench.schema, [ATTRIBUTE.agentName]: task.domain };
  const root = tracer.startSpan(`invoke_agent ${task.domain}`, { startTime: now(), attributes: shared }, ROOT_CONTEXT);
  const calls = [];
  for (const call of run.calls) {
    const options = { startTime: now(), attributes: { ...shared, ...callAttributes(call) } };
    const span = tracer.startSpan(`execute_tool ${call.tool}`, options, trace.setSpan(ROOT_CONTEXT, root));
    const { traceId, spanId } = span.spanContext();
    if (call.changes.length > 0) await bench.write(`00-${traceId}-${spanId}-01`, call.changes);
    const message = typeof call.error === "string" ? call.error : JSON.stringify(call.error ?? "failed");
    if (!call.ok) span.setStatus({ code: SpanStatusCode.ERROR, message });
    // Our clock is cut to the millisecond, and the call must end after its commit.
    span.end(now(call.changes.length > 0 ? 1 : 0));
    calls.push(span);
  }
  root.setAttributes({
    "gen_ai.operation.name": "invoke_agent",
    [ATTRIBUTE.runCalls]: JSON.stringify(calls.map((span) => span.spanContext().spanId)),
    [ATTRIBUTE.runExpectation]: JSON.stringify(expectation),
    [ATTRIBUTE.runReply]: run.reply ?? undefined,
  });
  root.end(now());
  return [...calls, root] as tracing.Span[];
}

function callAttributes({ tool, args, ok, result }: RecordedCall): Attributes {
  return {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": tool,
    "gen_ai.tool.call.arguments": JSON.stringify(args),
    "gen_ai.tool.call.result": ok ? JSON.stringify(result) : undefined,
    [ATTRIBUTE.callMarked]: true,
  };
}
