import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { id, jsonBody, protobufBody, span, TRACE, tool } from "./support/otlp.js";
import { needPostgres } from "./support/postgres.js";
import { startNode } from "./support/service.js";
import { needShared } from "./support/tools.js";

const samples = await needShared("recorded OTLP samples", "otel-samples");

const PROTOBUF = { "content-type": "application/x-protobuf" };
const GZIP = { "content-encoding": "gzip" };

async function start(intake = {}) {
  const node = await startNode({ intake });
  onTestFinished(() => node.stop());
  const post = (body, headers = {}) =>
    fetch(`${node.url}/v1/traces`, {
      method: "POST",
      body,
      headers: { "content-type": "application/json", ...headers },
    });
  return { node, post };
}

describe.skipIf(!(await needPostgres("POST /v1/traces")))("POST /v1/traces", () => {
  test("stores spans of either encoding once, and answers in the request's own", async () => {
    const { node, post } = await start();
    for (const body of [protobufBody([id(1), tool("first")]), protobufBody([id(1), tool("first")]), Buffer.alloc(0)]) {
      const reply = await post(gzipSync(body), { ...PROTOBUF, ...GZIP });
      expect([reply.status, reply.headers.get("content-type"), await reply.text()]).toEqual([
        200,
        PROTOBUF["content-type"],
        "",
      ]);
    }
    const awkward = tool("second", {}, { "gen_ai.tool.call.result": "a\0b\ud800" });
    const reply = await post(jsonBody(span(2, awkward)), { "content-type": "Application/JSON; charset=utf-8" });
    expect([reply.status, await reply.json()]).toEqual([200, {}]);
    await expect
      .poll(async () => (await node.get(`/api/v1/runs/${TRACE}`)).calls)
      .toMatchObject([{ tool: "first" }, { tool: "second", result: "a\0b\ud800" }]);
  });

  test.skipIf(!samples)("serves the calls of every recorded sample, sent last request first", async () => {
    const { node, post } = await start();
    const seen = new Set();
    for (const folder of readdirSync(samples).filter((name) => !name.includes("."))) {
      const read = (name) => readFileSync(join(samples, folder, name));
      const { contentType, contentEncoding, calls } = JSON.parse(read("expected.json"));
      const headers = { "content-type": contentType, ...(contentEncoding && GZIP) };
      for (const name of readdirSync(join(samples, folder))
        .filter((one) => /^\d/.test(one))
        .reverse()) {
        expect((await post(read(name), headers)).status).toBe(200);
      }
      let fresh = [];
      const newCalls = async () => {
        const { items } = await node.get("/api/v1/runs");
        const runs = await Promise.all(items.map((run) => node.get(`/api/v1/runs/${run.id}`)));
        fresh = runs.flatMap((run) => run.calls ?? []).filter((call) => !seen.has(call.id));
        fresh.sort((a, b) => a.startMs - b.startMs);
        return fresh.map(({ tool, args = null, ok, result = null }) => ({ tool, args, ok, ...(ok && { result }) }));
      };
      await expect.poll(newCalls, { message: folder }).toEqual(calls);
      for (const call of fresh) seen.add(call.id);
    }
  });

  test("keeps a recorded conversation across its traces when asked, and else none of it", async () => {
    const recording = readFileSync(new URL("recordings/strands.pb.gz", import.meta.url));
    for (const [messages, places] of [
      [true, [0, 1, 1, 1, 4]],
      [false, []],
    ]) {
      const { node, post } = await start({ messages });
      expect((await post(recording, { ...PROTOBUF, ...GZIP })).status).toBe(200);
      await expect.poll(async () => (await node.get("/api/v1/runs/conv-1")).calls?.length).toBe(4);
      const run = await node.get("/api/v1/runs/conv-1");
      expect(run.messages.map(({ afterCalls }) => afterCalls)).toEqual(places);
      expect(run.calls[2].paused).toBe(true);
    }
  });

  test("reports one bad span as a partial success", async () => {
    const { node, post } = await start();
    const json = await post(jsonBody(span(1, tool("t")), span(2, {}, { spanId: "12" })));
    expect([json.status, (await json.json()).partialSuccess.rejectedSpans]).toEqual([200, "1"]);
    const binary = await post(protobufBody([id(3), {}], ["12", {}]), PROTOBUF);
    expect(ProtobufTraceSerializer.deserializeResponse(Buffer.from(await binary.arrayBuffer()))).toEqual({
      partialSuccess: { rejectedSpans: 1, errorMessage: expect.stringContaining("Span 2 of the request") },
    });
    expect(await node.db.query("SELECT span_id FROM spans")).toHaveLength(2);
  });

  test("refuses a bad request with its status and a google.rpc.Status", async () => {
    const { post } = await start({ maxBodyBytes: 100_000 });
    for (const [status, message, body, headers] of [
      [400, /not JSON/, "{"],
      [400, /not OTLP/, "[]"],
      [400, /not gzip/, "{}", GZIP],
      [400, /nests deeper/, "[".repeat(50_000)],
      [400, /scope/i, "{}", { "writewatch-scope": "unknown" }],
      [413, /over 100000 bytes/, " ".repeat(2_000_000)],
      [413, /after gunzip/, gzipSync(Buffer.alloc(20_000_000, " ")), GZIP],
      [415, /Content-Type/, "{}", { "content-type": "text/plain" }],
      [415, /Content-Encoding/, "{}", { "content-encoding": "br" }],
    ]) {
      const reply = await post(body, headers);
      expect([reply.status, await reply.json()]).toEqual([
        status,
        { code: expect.any(Number), message: expect.stringMatching(message) },
      ]);
    }
    const binary = await post("not protobuf", PROTOBUF);
    expect([binary.status, await binary.text()]).toEqual([400, expect.stringContaining("not OTLP protobuf")]);
    expect((await post("{}")).status).toBe(200);
  });

  test("asks senders to try again while the store is slow or failing", async () => {
    const body = jsonBody(span(1, tool("t")));
    const { node, post } = await start({ maxBytesInFlight: body.length - 1 });
    let release = () => {};
    const stalled = new Promise<void>((resolve) => {
      release = resolve;
    });
    const ingest = vi.spyOn(node.intake, "ingest").mockReturnValueOnce(stalled);
    const first = post(body);
    await expect.poll(() => ingest.mock.calls).toHaveLength(1);
    const busy = await post(body);
    expect([busy.status, busy.headers.get("retry-after")]).toEqual([503, "1"]);
    release();
    expect((await first).status).toBe(200);
    ingest.mockRejectedValueOnce(new Error("disk full"));
    expect((await post(body)).status).toBe(503);
    expect((await post(body)).status).toBe(200);
  });
});
