// The monitor that a replay plays into.
import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import type { RuleFile } from "../../engine/rules/rule-set.js";
import type { KafkaSettings } from "../../kafka/settings.js";
import { InputError, messageOf } from "../../lib/errors.js";
import { SCOPE_HEADER } from "../../model/protocol.js";
import type { Db } from "../../store/db.js";
import { postPatiently } from "../http.js";
import type { Spans } from "./perform.js";

const SEND_TIMEOUT_MS = 60_000;

export interface Sender {
  send(spans: Spans): Promise<void>;
  close(): Promise<void>;
}

export interface Target {
  scratch: Db;
  /** Has capture take up the scratch database's new tables, and opens a scope. */
  openScope(rules: Record<string, RuleFile[]>): Promise<{ scope: string; secret: string }>;
  sender(secret: string): Promise<Sender>;
  /** Reads from the API. */
  get<Reply>(path: string): Promise<Reply>;
}

export function httpSender(url: string, token: string | undefined): Target["sender"] {
  return async (secret) => ({
    async send(spans) {
      const body = ProtobufTraceSerializer.serializeRequest(spans) as Uint8Array;
      const headers = {
        "content-type": "application/x-protobuf",
        [SCOPE_HEADER]: secret,
        ...(token ? { authorization: `Bearer ${token.trim()}` } : {}),
      };
      const options = { headers, signal: AbortSignal.timeout(SEND_TIMEOUT_MS) };
      const response = await postPatiently(`${url.replace(/\/+$/, "")}/v1/traces`, body, options).catch((cause) => {
        throw new Error(`cannot reach /v1/traces: ${messageOf(cause.cause ?? cause)}`, { cause });
      });
      await response.arrayBuffer();
      if (!response.ok) throw new Error(`/v1/traces answered ${response.status}`);
    },
    close: async () => {},
  });
}

export function kafkaSender(kafka: KafkaSettings | undefined): Target["sender"] {
  const topic = kafka?.topics.find(({ encoding }) => encoding === "otlp_proto")?.name;
  if (!kafka || !topic)
    throw new InputError("a replay through Kafka needs the `kafka` settings, with an otlp_proto topic");
  return async (secret) => {
    const { kafkaSpanExporter } = await import("../../kafka/span-exporter.js");
    const exporter = kafkaSpanExporter({ ...kafka, topic, headers: { [SCOPE_HEADER]: secret } });
    return {
      send: (spans) =>
        new Promise((resolve, reject) => exporter.export(spans, ({ error }) => (error ? reject(error) : resolve()))),
      close: () => exporter.shutdown(),
    };
  };
}
