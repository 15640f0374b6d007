// The ways from an agent's process to the monitor.
import { ExportResultCode } from "@opentelemetry/core";
import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import type { ReadableSpan, SpanExporter } from "@opentelemetry/sdk-trace";
import { ATTRIBUTE } from "../model/protocol.js";
import { MAX_MESSAGE_CHARS } from "./conversation.js";
import { DeliveryError, HungUp, Refusal, reporter, TooLarge } from "./failures.js";
import type { WritewatchOptions } from "./options.js";
import { createOutbox, type Outbox, orAfter } from "./outbox.js";
import { requirePeer } from "./peers.js";
import { propertyOf } from "./serialize.js";

const REQUEST_TIMEOUT_MS = 15_000;
const EXPORTER_TIMEOUT_MS = 60_000;
const SHUTDOWN_TIMEOUT_MS = 5000;
const RETRY_STATUS = new Set([408, 429, 500, 502, 503, 504]);
const HANG_UP_CODES = new Set(["EPIPE", "ECONNRESET", "UND_ERR_SOCKET"]);

export interface Delivery {
  spans: Outbox<ReadableSpan>;
  /** Each as JSON. */
  snapshots: Outbox<string>;
  post(path: string, body: string | Uint8Array, timeoutMs?: number): Promise<string>;
  report(error: Error): void;
  flush(): Promise<boolean>;
  shutdown(): Promise<void>;
}

export function createDelivery(options: WritewatchOptions): Delivery {
  const url = (options.url || process.env.WRITEWATCH_URL || "http://127.0.0.1:4318").replace(/\/+$/, "");
  const token = options.token ?? process.env.WRITEWATCH_TOKEN;
  if (options.kafka) requirePeer("kafka");
  const report = reporter(options.onError);
  const requests = new Set<AbortController>();

  // Not OpenTelemetry's exporter: it would add OTEL_EXPORTER_OTLP_HEADERS, the application's key for another service.
  async function post(path: string, body: string | Uint8Array, timeoutMs = REQUEST_TIMEOUT_MS): Promise<string> {
    const headers = new Headers(options.headers);
    headers.set("content-type", typeof body === "string" ? "application/json" : "application/x-protobuf");
    if (token) headers.set("authorization", `Bearer ${token}`);
    const request = new AbortController();
    const timer = setTimeout(() => request.abort(new DeliveryError(`no answer in ${timeoutMs} ms`)), timeoutMs);
    requests.add(request);
    try {
      const response = await fetch(url + path, { method: "POST", headers, body, signal: request.signal });
      const text = await response.text();
      if (response.ok) return text;
      const { status } = response;
      const Failure = status === 413 ? TooLarge : RETRY_STATUS.has(status) ? DeliveryError : Refusal;
      throw new Failure(`the monitor answered ${status}`, text.replace(/[^ -~]/g, "").slice(0, 300));
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      const Failure = HANG_UP_CODES.has(String(propertyOf(error.cause, "code"))) ? HungUp : DeliveryError;
      throw new Failure("the monitor cannot be reached", error.cause ?? error);
    } finally {
      clearTimeout(timer);
      requests.delete(request);
    }
  }

  let exporter = options.exporter && Promise.resolve(options.exporter);
  async function sendSpans(batch: ReadableSpan[]): Promise<unknown> {
    const { kafka } = options;
    if (kafka) exporter ??= import("../kafka/span-exporter.js").then((module) => module.kafkaSpanExporter(kafka));
    if (exporter) return exportWith(await exporter, batch);
    return post("/v1/traces", ProtobufTraceSerializer.serializeRequest(batch) as Uint8Array);
  }

  const spans = createOutbox("Spans", sendSpans, report, withoutLongValues);
  const sendSnapshots = (batch: string[]): Promise<string> => post("/api/v1/snapshots", `{"snapshots":[${batch}]}`);
  const snapshots = createOutbox("Snapshots", sendSnapshots, report);
  const flush = async (): Promise<boolean> => (await Promise.all([snapshots.flush(), spans.flush()])).every(Boolean);
  return {
    spans,
    snapshots,
    post,
    report,
    flush,
    async shutdown() {
      const deadlineMs = Date.now() + SHUTDOWN_TIMEOUT_MS;
      await orAfter(SHUTDOWN_TIMEOUT_MS, false, flush());
      spans.close();
      snapshots.close();
      for (const request of requests) request.abort(new DeliveryError("the SDK was shut down"));
      const closing = exporter?.then((open) => open.shutdown()).catch(report);
      if (closing) await orAfter(Math.max(deadlineMs - Date.now(), 0), undefined, closing);
    },
  };
}

/** An exporter has made its own retries, and does not say whether one more could help. */
function exportWith(exporter: SpanExporter, batch: ReadableSpan[]): Promise<void> {
  return new Promise<void>((resolve, reject) => {
    const timer = setTimeout(reject, EXPORTER_TIMEOUT_MS, new DeliveryError("the exporter did not answer")).unref();
    exporter.export(batch, ({ code, error }) => {
      clearTimeout(timer);
      if (code === ExportResultCode.SUCCESS) resolve();
      else reject(error ?? new DeliveryError("it gave no reason"));
    });
  }).catch((cause) => {
    throw new Refusal("the exporter failed", cause);
  });
}

/** The monitor takes an argument or result that is left out as not known. */
function withoutLongValues(span: ReadableSpan): ReadableSpan {
  const attributes = { ...span.attributes };
  for (const [name, value] of Object.entries(attributes)) {
    if (name === ATTRIBUTE.runCalls || String(value).length <= MAX_MESSAGE_CHARS) continue;
    // An expectation must still show, or the run could pass without it.
    if (name === ATTRIBUTE.runExpectation) attributes[name] = "null";
    else delete attributes[name];
    if (name === ATTRIBUTE.runMessages) attributes[ATTRIBUTE.runMessagesCut] = true;
  }
  return Object.create(span, { attributes: { value: attributes }, events: { value: [] } });
}
