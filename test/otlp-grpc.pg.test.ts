import { Client, credentials, Metadata, status } from "@grpc/grpc-js";
import { OTLPLogExporter as GrpcLogs } from "@opentelemetry/exporter-logs-otlp-grpc";
import { OTLPLogExporter as JsonLogs } from "@opentelemetry/exporter-logs-otlp-http";
import { OTLPLogExporter as ProtobufLogs } from "@opentelemetry/exporter-logs-otlp-proto";
import { OTLPMetricExporter as GrpcMetrics } from "@opentelemetry/exporter-metrics-otlp-grpc";
import { OTLPMetricExporter as JsonMetrics } from "@opentelemetry/exporter-metrics-otlp-http";
import { OTLPTraceExporter as GrpcSpans } from "@opentelemetry/exporter-trace-otlp-grpc";
import { OTLPTraceExporter as ProtobufSpans } from "@opentelemetry/exporter-trace-otlp-proto";
import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { api, logs, metrics, tracing } from "@opentelemetry/sdk-node";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { id, protobufBody, tool } from "./support/otlp.js";
import { needPostgres } from "./support/postgres.js";
import { call, TOKEN_AUTH, TOKENS } from "./support/requests.js";
import { startNode } from "./support/service.js";

const LIMIT = 100_000;
const intake = { maxBodyBytes: LIMIT, maxBytesInFlight: LIMIT, messages: true };
const node = (await needPostgres("OTLP/gRPC")) && (await startNode({ grpcPort: 0, auth: TOKEN_AUTH, intake }));
afterAll(() => node?.stop());

const headers = { authorization: `Bearer ${TOKENS.ingest}` };
const overGrpc = () => ({ url: node.grpcUrl, metadata: metadataOf(headers), compression: "gzip" });
const overHttp = (signal) => ({ url: `${node.url}/v1/${signal}`, headers });

function metadataOf(entries) {
  const metadata = new Metadata();
  for (const [name, value] of Object.entries(entries)) metadata.set(name, value);
  return metadata;
}

async function exported(exporter, items) {
  expect(await new Promise((resolve) => exporter.export(items, resolve))).toEqual({ code: 0 });
  await exporter.shutdown();
}

/** One turn as OpenTelemetry's own SDK records it. The second call's result is only in a log event. */
function turn(runId) {
  const [spans, records] = [[], []];
  const processor = (more) => ({ onStart() {}, async forceFlush() {}, async shutdown() {}, ...more });
  const tracer = new tracing.BasicTracerProvider({
    spanProcessors: [processor({ onEnd: (span) => spans.push(span) })],
  }).getTracer("test");
  const logger = new logs.LoggerProvider({
    processors: [processor({ onEmit: (record) => records.push(record) })],
  }).getLogger("test");
  const under = (span) => api.trace.setSpan(api.ROOT_CONTEXT, span);
  const root = tracer.startSpan("turn", {
    attributes: { "gen_ai.operation.name": "invoke_agent", "writewatch.run.id": runId },
  });
  const calls = [
    tool("get_order", '{"id": 9007199254740993}', { "gen_ai.tool.call.result": '{"total": 25.10}' }),
    tool("refund", { note: "für Sie" }, { "gen_ai.tool.call.id": "call_abc" }),
  ].map((attributes) => tracer.startSpan("tool", { attributes }, under(root)));
  for (const span of calls) span.end();
  const model = tracer.startSpan("chat", { attributes: { "gen_ai.operation.name": "chat" } }, under(root));
  const context = under(model);
  logger.emit({ context, body: "An ordinary line." });
  logger.emit({ context, eventName: "gen_ai.user.message", body: { content: "Refund it." } });
  logger.emit({
    context,
    attributes: { "event.name": "gen_ai.tool.message" },
    body: { id: "call_abc", content: '{"id": 7}' },
  });
  logger.emit({ context, eventName: "gen_ai.choice", body: { index: 0, message: { content: "Done." } } });
  model.end();
  root.setAttribute("writewatch.run.calls", JSON.stringify(calls.map((span) => span.spanContext().spanId))).end();
  return { spans, records };
}

/** Sends bytes to the trace service, and gives the reply or the failure. */
function send(body, metadata = headers, options = {}) {
  const client = new Client(new URL(node.grpcUrl).host, credentials.createInsecure(), options);
  onTestFinished(() => client.close());
  const path = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
  const same = (bytes) => bytes;
  return new Promise((resolve) =>
    client.makeUnaryRequest(path, same, same, body, metadataOf(metadata), (error, reply) =>
      resolve(error ? [status[error.code], error.details] : ["OK", ProtobufTraceSerializer.deserializeResponse(reply)]),
    ),
  );
}

describe.skipIf(!node)("OTLP/gRPC, logs and metrics", () => {
  test("real exporters give the same run over gRPC as over HTTP, whether logs or spans come first", async () => {
    const ways = {
      grpc: [new GrpcSpans(overGrpc()), new GrpcLogs(overGrpc())],
      protobuf: [new ProtobufSpans(overHttp("traces")), new ProtobufLogs(overHttp("logs"))],
      json: [new ProtobufSpans(overHttp("traces")), new JsonLogs(overHttp("logs"))],
    };
    const gist = async (name) => {
      const {
        verdict,
        calls = [],
        messages = [],
        reply,
      } = (await call(node, `GET /api/v1/runs/${name}`, undefined, TOKENS.viewer)).body;
      const made = calls.map(({ tool, args, ok, result }) => ({ tool, args, ok, result }));
      return {
        verdict,
        reply,
        calls: made.sort((a, b) => a.tool.localeCompare(b.tool)),
        said: messages.map(({ text }) => text),
      };
    };
    for (const [name, [spanExporter, logExporter]] of Object.entries(ways)) {
      const { spans, records } = turn(name);
      if (name === "json") await exported(logExporter, records);
      await exported(spanExporter, spans);
      await expect.poll(() => gist(name)).toMatchObject({ verdict: "unchecked" });
      if (name !== "json") await exported(logExporter, records);
      await expect
        .poll(() => gist(name))
        .toEqual({
          verdict: "unchecked",
          reply: "Done.",
          calls: [
            { tool: "get_order", args: { id: "9007199254740993" }, ok: true, result: { total: 25.1 } },
            { tool: "refund", args: { note: "für Sie" }, ok: true, result: { id: 7 } },
          ],
          said: ["Refund it.", "Done."],
        });
    }
  });

  test("metrics are accepted", async () => {
    const reader = new (class extends metrics.MetricReader {
      async onShutdown() {}
      async onForceFlush() {}
    })();
    new metrics.MeterProvider({ readers: [reader] }).getMeter("test").createCounter("turns").add(1);
    const { resourceMetrics } = await reader.collect();
    await exported(new GrpcMetrics(overGrpc()), resourceMetrics);
    await exported(new JsonMetrics(overHttp("metrics")), resourceMetrics);
  });

  test("a bad request gets a final status, and a bad span a partial success", async () => {
    const body = protobufBody([id(1), tool("t")]);
    const said = (code, words) => [code, expect.stringMatching(words)];
    const gzip = { "grpc.default_compression_algorithm": 2 };
    expect(await send(body, {})).toEqual(said("UNAUTHENTICATED", /Bearer/));
    expect(await send(body, { authorization: `Bearer ${TOKENS.viewer}` })).toEqual(said("PERMISSION_DENIED", /ingest/));
    expect(await send(body, { ...headers, "writewatch-scope": "x" })).toEqual(said("INVALID_ARGUMENT", /scope/));
    expect(await send(Buffer.from("not protobuf"))).toEqual(said("INVALID_ARGUMENT", /not OTLP protobuf/));
    // More of them than are read at once, so none may keep its turn.
    for (const options of [{}, gzip, {}, gzip, {}])
      expect(await send(Buffer.alloc(20 * LIMIT), headers, options)).toEqual(said("RESOURCE_EXHAUSTED", /100000/));
    expect(await send(Buffer.alloc(0))).toEqual(["OK", {}]);
    expect(await send(protobufBody([id(3), {}], ["12", {}]))).toMatchObject([
      "OK",
      { partialSuccess: { rejectedSpans: 1 } },
    ]);
  });

  test("it answers only once the spans are stored, and asks to try again while the store is slow or failing", async () => {
    const body = protobufBody([id(4), tool("t", { text: "x".repeat(0.6 * LIMIT) })]);
    let release = () => {};
    const ingest = vi.spyOn(node.intake, "ingest").mockReturnValueOnce(
      new Promise((resolve) => {
        release = resolve;
      }),
    );
    const answered = vi.fn();
    const first = send(body).finally(answered);
    await expect.poll(() => ingest.mock.calls).toHaveLength(1);
    expect((await send(body))[0]).toBe("UNAVAILABLE");
    const http = { method: "POST", body, headers: { ...headers, "content-type": "application/x-protobuf" } };
    expect((await fetch(`${node.url}/v1/traces`, http)).status).toBe(503);
    expect(answered).not.toHaveBeenCalled();
    release();
    expect((await first)[0]).toBe("OK");
    ingest.mockRejectedValueOnce(new Error("disk full"));
    expect([(await send(body))[0], (await send(body))[0]]).toEqual(["UNAVAILABLE", "OK"]);
  });

  test("a port that is taken is named", async () => {
    const grpcPort = Number(new URL(node.grpcUrl).port);
    await expect(startNode({ grpcPort, storeUrl: node.settings.storeUrl })).rejects.toThrow(
      `gRPC on 127.0.0.1, port ${grpcPort}`,
    );
  });
});
