// The ways from an agent's process to the monitor.
import { setMaxListeners } from "node:events";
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

interface Answer {
  text: string;
  etag?: string;
  /** It still has the ETag that was sent, and there is no text. */
  unchanged: boolean;
}

export interface Delivery {
  spans: Outbox<ReadableSpan>;
  /** Each as JSON. */
  snapshots: Outbox<string>;
  post(path: string, body: string | Uint8Array, timeoutMs?: number): Promise<string>;
  get(path: string, timeoutMs: number, options?: { etag?: string; signal?: AbortSignal }): Promise<Answer>;
  /** Aborted at shutdown. */
  stopped: AbortSignal;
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
  const stopping = new AbortController();
  // Any number of calls may be waiting for an approver.
  setMaxListeners(0, stopping.signal);

  // Not OpenTelemetry's exporter: it would add OTEL_EXPORTER_OTLP_HEADERS, the application's key for another service.
  async function exchange(
    path: string,
    timeoutMs: number,
    { body, etag, signal: given }: { body?: string | Uint8Array; etag?: string; signal?: AbortSignal } = {},
  ): Promise<Answer> {
    const headers = new Headers(options.headers);
    const method = body === undefined ? "GET" : "POST";
    if (method === "POST")
      headers.set("content-type", typeof body === "string" ? "application/json" : "application/x-protobuf");
    if (etag) headers.set("if-none-match", etag);
    if (token) headers.set("authorization", `Bearer ${token}`);
    const request = new AbortController();
    const timer = setTimeout(() => request.abort(new DeliveryError(`no answer in ${timeoutMs} ms`)), timeoutMs);
    requests.add(request);
    try {
      const signal = given ? AbortSignal.any([given, request.signal]) : request.signal;
      const response = await fetch(url + path, { method, headers, body, signal });
      const text = await response.text();
      const { status } = response;
      const unchanged = etag !== undefined && status === 304;
      if (response.ok || unchanged) return { text, etag: response.headers.get("etag") ?? undefined, unchanged };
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

  const post: Delivery["post"] = async (path, body, timeoutMs = REQUEST_TIMEOUT_MS) =>
    (await exchange(path, timeoutMs, { body })).text;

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
    get: exchange,
    stopped: stopping.signal,
    report,
    flush,
    async shutdown() {
      stopping.abort(new DeliveryError("the SDK was shut down"));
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
