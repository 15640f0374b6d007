import type { SpanContext } from "@opentelemetry/api";
import type { ReadableSpan, SpanProcessor } from "@opentelemetry/sdk-trace";
import { SDK_SCOPE } from "../model/protocol.js";
import { type Ambient, ambient } from "./context.js";
import type { Delivery } from "./delivery.js";

const SPAN_BYTES = 1024;

/** Hands every span that ends to the outbox. */
export function sendingProcessor(delivery: Delivery): SpanProcessor {
  const flush = async (): Promise<void> => void (await delivery.flush());
  return { onStart() {}, onEnd: (span) => delivery.spans.add(span, bytesOf(span)), forceFlush: flush, shutdown: flush };
}

/** For the application's provider: sends the spans that start inside a run or a call, and no others. */
export function joiningProcessor(sending: SpanProcessor): SpanProcessor {
  const wanted = new WeakMap<SpanContext, Ambient>();
  return {
    ...sending,
    onStart(span) {
      if (span.instrumentationScope.name === SDK_SCOPE) return;
      // A framework that starts spans from a shared queue keeps their parents, but not their async context.
      const inherited = span.parentSpanContext && wanted.get(span.parentSpanContext);
      const owner = inherited ?? ambient.getStore();
      if (owner?.parent?.traceId !== span.spanContext().traceId) return;
      wanted.set(span.spanContext(), owner);
      // A framework's spans arrive before the run's, and would look like a run of their own until then.
      if (owner.run) span.setAttributes(owner.run.identity);
    },
    onEnd(span) {
      if (wanted.has(span.spanContext())) sending.onEnd(span);
    },
  };
}

function bytesOf({ attributes }: ReadableSpan): number {
  let bytes = SPAN_BYTES;
  for (const value of Object.values(attributes)) if (typeof value === "string") bytes += value.length;
  return bytes;
}
