import type { ReadableSpan, SpanProcessor } from "@opentelemetry/sdk-trace";
import { ambient } from "./context.js";
import type { Delivery } from "./delivery.js";
import { SDK_SCOPE } from "./names.js";

const SPAN_BYTES = 1024;

/** Hands every span that ends to the outbox. */
export function sendingProcessor(delivery: Delivery): SpanProcessor {
  const flush = async (): Promise<void> => void (await delivery.flush());
  return { onStart() {}, onEnd: (span) => delivery.spans.add(span, bytesOf(span)), forceFlush: flush, shutdown: flush };
}

/** For the application's provider: sends the spans that start inside a run or a call, and no others. */
export function joiningProcessor(sending: SpanProcessor): SpanProcessor {
  const wanted = new WeakSet<object>();
  return {
    ...sending,
    onStart(span) {
      const { run, call } = ambient.getStore() ?? {};
      if (!(run || call) || span.instrumentationScope.name === SDK_SCOPE) return;
      wanted.add(span);
      // A framework's spans arrive before the run's, and would look like a run of their own until then.
      if (run) span.setAttributes(run.identity);
    },
    onEnd(span) {
      if (wanted.has(span)) sending.onEnd(span);
    },
  };
}

function bytesOf({ attributes }: ReadableSpan): number {
  let bytes = SPAN_BYTES;
  for (const value of Object.values(attributes)) if (typeof value === "string") bytes += value.length;
  return bytes;
}
