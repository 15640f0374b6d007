import { randomBytes } from "node:crypto";
import { ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { tracing } from "@opentelemetry/sdk-node";
import kafkajs from "kafkajs";
import { pino } from "pino";
import { Registry } from "prom-client";
import { onTestFinished, vi } from "vitest";
import { startKafka } from "../../src/intake/kafka/start.js";
import { openClient } from "../../src/kafka/client.js";
import { KafkaSettings } from "../../src/kafka/settings.js";
import { InputError } from "../../src/lib/errors.js";
import { Settings } from "../../src/node/settings.js";

export const hex = (bytes: number) => randomBytes(bytes).toString("hex");

export function toolEvent(tool: string, more = {}) {
  const times = { startedAt: "2026-01-31T09:30:00Z", endedAt: "2026-01-31T09:30:01Z" };
  const traceparent = `00-${hex(16)}-${hex(8)}-01`;
  return JSON.stringify({ type: "tool_call", traceparent, runId: "r", agent: "a", tool, ok: true, ...times, ...more });
}

/** Exports one trace, with a tool span for each name, through a real tracer. Gives the trace's id. */
export async function exportTrace(exporter, tools: string[], attributes = {}) {
  const provider = new tracing.BasicTracerProvider({ spanProcessors: [new tracing.BatchSpanProcessor(exporter)] });
  const tracer = provider.getTracer("test");
  const root = tracer.startSpan("invoke_agent support", {
    attributes: { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support" },
  });
  for (const tool of tools) {
    const own = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, ...attributes };
    tracer.startSpan(`execute_tool ${tool}`, { attributes: own }, trace.setSpan(ROOT_CONTEXT, root)).end();
  }
  root.end();
  try {
    await provider.forceFlush();
  } finally {
    await provider.shutdown();
  }
  return root.spanContext().traceId;
}

/** Settings with a group and topics that no other test uses. */
export function ownSettings(brokers: string[], encoding = "event_json", more = {}) {
  const name = hex(4);
  return { brokers, group: name, topics: [{ name, encoding }], deadLetterTopic: `${name}.dead`, ...more };
}

/** The Kafka part on a store that the test controls: `store.before` runs ahead of each commit, and may throw. */
export async function startPart(settings) {
  const store = { stored: [], before: async (_spans) => {} };
  const log = pino({ level: process.env.WRITEWATCH_LOG_LEVEL ?? "silent" });
  const registry = new Registry();
  const intake = {
    settings: Settings.parse({}).intake,
    async scopeOf(header) {
      if (header === "unknown") throw new InputError("unknown scope");
      return header ? `canary:${header}` : "production";
    },
    async ingest(scope, spans) {
      await store.before(spans);
      for (const span of spans) store.stored.push({ scope, ...span });
    },
  };
  const part = await startKafka({ intake, log, registry }, KafkaSettings.parse(settings));
  onTestFinished(part.stop);
  const tools = () => store.stored.flatMap(({ call }) => call?.tool ?? []);
  return { ...part, store, tools, registry };
}

/** Another user of the broker. */
export async function connectPeer(brokers: string[]) {
  const client = openClient({ brokers }, { retries: 15 });
  const admin = client.kafka.admin();
  const producer = client.kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  await Promise.all([admin.connect(), producer.connect()]);
  return {
    admin,
    /** To partition 0, unless a message says otherwise. */
    send: (topic: string, ...messages) =>
      producer.send({
        topic,
        messages: messages.map((one) => ({ partition: 0, ...(typeof one === "string" ? { value: one } : one) })),
      }),
    async committed({ group, topics }) {
      const [offsets] = await admin.fetchOffsets({ groupId: group, topics: [topics[0].name] });
      return offsets.partitions.reduce((sum, { offset }) => sum + Math.max(0, Number(offset)), 0);
    },
    /** A list that fills with the topic's messages, as text. */
    async follow(topic: string) {
      const seen = [];
      const consumer = client.kafka.consumer({ groupId: hex(4), maxWaitTimeInMs: 100 });
      onTestFinished(() => consumer.disconnect());
      // A topic that is made at first use is unknown for a moment.
      await vi.waitFor(() => consumer.subscribe({ topics: [topic], fromBeginning: true }), 30_000);
      await consumer.run({
        async eachMessage({ message: { key, value, headers } }) {
          const texts = Object.entries(headers).map(([name, text]) => [name, String(text)]);
          seen.push({ key: key?.toString(), value: value?.toString(), ...Object.fromEntries(texts) });
        },
      });
      return seen;
    },
    close: () => client.close(Promise.all([admin.disconnect(), producer.disconnect()])),
  };
}
