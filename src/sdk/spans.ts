// The SDK's spans come from a provider of its own, which is never registered: no sampler, attribute limit or
// start-up order of the application's can lose them, and no argument or result reaches the application's exporters.
// Where the application traces too, each span has a stand-in there, so that both see one unbroken trace.

import {
  type Attributes,
  context,
  isSpanContextValid,
  propagation,
  ROOT_CONTEXT,
  type SpanContext,
  SpanKind,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { AlwaysOnSampler, RandomIdGenerator, type SpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { ATTRIBUTE, BAGGAGE_KEY, SDK_SCOPE } from "../model/protocol.js";
import { type Ambient, ambient } from "./context.js";

export interface OpenSpan {
  traceId: string;
  spanId: string;
  /** Runs `body` under this span, with `state` over that of the code that started it. */
  within<T>(state: Ambient, body: () => T): T;
  end(attributes: Attributes, error?: string): void;
}

/** `remoteParent` is the caller's span in another process. */
export type StartSpan = (name: string, attributes: Attributes, remoteParent?: SpanContext) => OpenSpan;

let lastMs = 0;

/** The wall clock, made to tick between any two readings so that calls keep their order. */
export function nowMs(): number {
  const wallMs = Date.now();
  lastMs = wallMs > lastMs || wallMs < lastMs - 1000 ? wallMs : lastMs + 0.002;
  return lastMs;
}

export function createSpans(resource: Attributes, processor: SpanProcessor): StartSpan {
  const random = new RandomIdGenerator();
  let nextTraceId: string | undefined;
  const tracer = new TracerProvider({
    resource: resourceFromAttributes(resource),
    sampler: new AlwaysOnSampler(),
    spanProcessors: [processor],
    idGenerator: {
      generateTraceId: () => nextTraceId ?? random.generateTraceId(),
      generateSpanId: () => random.generateSpanId(),
    },
  }).getTracer(SDK_SCOPE);

  return (name, attributes, remoteParent) => {
    const outer = ambient.getStore();
    const parent = remoteParent ?? parentFor(outer);
    const kind = remoteParent ? SpanKind.SERVER : SpanKind.INTERNAL;
    const active = parent ? trace.setSpanContext(context.active(), parent) : context.active();
    const candidate = trace.getTracer(SDK_SCOPE).startSpan(name, { kind }, active);
    // With no provider registered, the API hands back the parent.
    const isReal = isSpanContextValid(candidate.spanContext()) && candidate.spanContext().spanId !== parent?.spanId;
    const standIn = isReal ? candidate : undefined;
    nextTraceId = standIn?.spanContext().traceId;
    const span = tracer.startSpan(
      name,
      { kind, startTime: nowMs(), attributes: { ...attributes, [ATTRIBUTE.standIn]: standIn?.spanContext().spanId } },
      parent ? trace.setSpanContext(ROOT_CONTEXT, parent) : ROOT_CONTEXT,
    );
    const visible = standIn ?? trace.wrapSpanContext(span.spanContext());
    return {
      traceId: span.spanContext().traceId,
      spanId: span.spanContext().spanId,
      within(state, body) {
        let inner = trace.setSpan(active, visible);
        if (state.marker) {
          const baggage = propagation.getBaggage(inner) ?? propagation.createBaggage();
          inner = propagation.setBaggage(inner, baggage.setEntry(BAGGAGE_KEY, { value: state.marker }));
        }
        return ambient.run({ ...outer, ...state, parent: visible.spanContext() }, () => context.with(inner, body));
      },
      end(more, error) {
        if (error !== undefined) {
          span.setStatus({ code: SpanStatusCode.ERROR, message: error });
          standIn?.setStatus({ code: SpanStatusCode.ERROR });
        }
        span.setAttributes(more).end(nowMs());
        standIn?.end();
      },
    };
  };
}

/** The active span, unless it would lead out of the run's trace. */
function parentFor(outer: Ambient | undefined): SpanContext | undefined {
  const active = trace.getSpanContext(context.active());
  if (!active || !isSpanContextValid(active)) return outer?.parent;
  return outer?.parent && outer.parent.traceId !== active.traceId ? outer.parent : active;
}
