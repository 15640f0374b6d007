// The SDK loads this file, so it imports nothing of the service.
import { ExportResultCode } from "@opentelemetry/core";
import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import type { ReadableSpan, SpanExporter } from "@opentelemetry/sdk-trace";
import { BATCH_BYTES, openProducer } from "./producer.js";
import type { KafkaConnection } from "./settings.js";

export interface KafkaExporterOptions extends KafkaConnection {
  /** A topic that the monitor reads as `otlp_proto`. Default: `writewatch.spans`. */
  topic?: string;
  /** Set on every message. */
  headers?: Record<string, string>;
}

/** A span processor does not try again, so an export rides out a broker's restart by itself, for about 25 s. */
const PATIENCE = { retries: 11, timeoutMs: 30_000 };

/** Publishes spans as `otlp_proto`, keyed by trace id. Its connections stay open until `shutdown`. */
export function kafkaSpanExporter(options: KafkaExporterOptions): Required<SpanExporter> {
  const { topic = "writewatch.spans", headers } = options;
  const producer = openProducer(options, PATIENCE);
  const sending = new Set<Promise<void>>();

  async function send(spans: ReadableSpan[]): Promise<void> {
    const traces = new Map<string, ReadableSpan[]>();
    for (const span of spans) {
      const { traceId } = span.spanContext();
      if (!traces.get(traceId)?.push(span)) traces.set(traceId, [span]);
    }
    const messages = [...traces].flatMap(([key, trace]) => encode(trace).map((value) => ({ key, value, headers })));
    const refused = await producer.send(topic, messages);
    if (refused.length > 0) {
      throw new Error(`spans of trace ${refused[0]?.key} are over the max.message.bytes of topic ${topic}`);
    }
  }

  async function forceFlush(): Promise<void> {
    await Promise.all(sending);
  }

  return {
    export(spans, done) {
      const sent: Promise<void> = send(spans)
        .then(
          () => done({ code: ExportResultCode.SUCCESS }),
          (error) => done({ code: ExportResultCode.FAILED, error }),
        )
        .finally(() => sending.delete(sent));
      sending.add(sent);
    },
    forceFlush,
    shutdown: () => forceFlush().then(producer.close),
  };
}

/** One message, or as many as it takes to keep each under the broker's default limit. */
function encode(spans: ReadableSpan[]): Buffer[] {
  const bytes = Buffer.from(ProtobufTraceSerializer.serializeRequest(spans) as Uint8Array);
  if (bytes.length <= BATCH_BYTES || spans.length === 1) return [bytes];
  const half = spans.length >> 1;
  return [...encode(spans.slice(0, half)), ...encode(spans.slice(half))];
}
