import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { ToolMessage } from "@langchain/core/messages";
import { Command, GraphInterrupt, ParentCommand } from "@langchain/langgraph";
import { context, propagation, trace } from "@opentelemetry/api";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { AlwaysOffSampler, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { readOtlp } from "../intake/otlp.js";
import { splitTrace } from "../intake/trace.js";
import { groupBy } from "../lib/group.js";
import { VerifyRequest } from "../model/requests.js";
import { createWritewatch } from "./index.js";

/** Takes spans as the monitor does. Its `status` can be changed; 0 never answers, and -1 hangs up. */
async function fakeMonitor() {
  const monitor = {
    url: "",
    status: 200,
    maxBytes: Infinity,
    /** Past `maxBytes`: answers 413, or hangs up. */
    hangsUp: false,
    questions: [],
    requests: [],
    spans: [],
    runs: () => [...groupBy(monitor.spans, (span) => span.traceId).values()].flatMap((spans) => splitTrace(spans)),
  };
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    monitor.requests.push(request.headers);
    if (body.length > monitor.maxBytes) return monitor.hangsUp ? response.destroy() : response.writeHead(413).end();
    if (request.url.endsWith("/verify")) monitor.questions.push(JSON.parse(body.toString()));
    else if (monitor.status === 200) monitor.spans.push(...readOtlp(body, "protobuf").spans);
    if (monitor.status > 0) response.writeHead(monitor.status).end(monitor.status === 400 ? body : "");
    if (monitor.status < 0) response.destroy();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  monitor.url = `http://127.0.0.1:${server.address().port}`;
  return monitor;
}

async function start(options = {}) {
  const monitor = await fakeMonitor();
  const errors = [];
  const watch = createWritewatch({
    agent: "support",
    url: monitor.url,
    onError: (error) => errors.push(error.message),
    ...options,
  });
  onTestFinished(() => watch.shutdown());
  const runs = async () => (await watch.flush()) && monitor.runs();
  return { monitor, watch, errors, runs };
}

function startApplicationTracing({ spanProcessors = [], ...options } = {}) {
  const exporter = new InMemorySpanExporter();
  const tracesOnly = { metricReaders: [], logRecordProcessors: [], autoDetectResources: false };
  new NodeSDK({
    ...tracesOnly,
    ...options,
    spanProcessors: [new SimpleSpanProcessor({ exporter }), ...spanProcessors],
  }).start();
  return exporter;
}

const inSpan = (name, body, attributes = {}) =>
  trace
    .getTracer("application")
    .startActiveSpan(name, { attributes }, (span) => Promise.resolve(body()).finally(() => span.end()));

afterEach(() => {
  for (const api of [trace, context, propagation]) api.disable();
  vi.unstubAllEnvs();
});

test("a run reaches the monitor with its calls in order, its reply, its expectation and its end", async () => {
  const { watch, monitor } = await start({ version: "2" });
  const read = watch.tool("read", ({ n }) => n + 1, { readOnly: true });
  const failure = new Error("locked");
  const write = watch.tool("write", () => Promise.reject(failure), {
    marked: true,
    args: (ticket, status) => ({ ticket, status }),
  });
  const reply = await watch.run({ id: "r", expect: { changes: [] } }, async () => {
    for (let n = 0; n < 20; n++) expect(read({ n })).toBe(n + 1);
    await expect(write(7, "solved")).rejects.toBe(failure);
    return "Done.";
  });
  await expect.poll(() => monitor.runs()[0]?.end).toBeDefined();
  const [run] = monitor.runs();
  expect(run).toMatchObject({
    name: "r",
    agent: "support",
    agentVersion: "2",
    reply,
    expectation: { changes: [] },
    failed: false,
  });
  expect(run.calls).toMatchObject([
    ...Array.from({ length: 20 }, (_, n) => ({ args: { n }, result: n + 1, readOnly: true })),
    { args: { ticket: 7, status: "solved" }, ok: false, error: "locked", marked: true },
  ]);
  expect(run.end.calls).toEqual(run.calls.map((call) => call.id));
});

test("a turn of a conversation does not end it, and a run that throws is failed", async () => {
  const { watch, runs } = await start();
  await watch.run({ conversation: "c" }, (run) => run.reply("Which order?"));
  await expect(watch.run({ id: "r" }, () => Promise.reject(new Error("no model")))).rejects.toThrow("no model");
  expect(await runs()).toMatchObject([
    { name: "c", namedBy: "conversation", end: undefined, reply: "Which order?" },
    { name: "r", failed: true },
  ]);
});

test("values that JSON cannot hold fail no call", async () => {
  const { watch, runs } = await start();
  const cyclic = { big: 2n ** 64n };
  cyclic.self = cyclic;
  const throwing = {
    toJSON() {
      throw new Error("no");
    },
  };
  const echo = watch.tool("echo", (value) => value);
  await watch.run({}, () => {
    for (const value of [cyclic, throwing, { text: "x".repeat(1e6) }]) expect(echo(value)).toBe(value);
  });
  expect((await runs())[0].calls.map(({ args, hidden }) => args ?? hidden.args)).toEqual([
    { big: "18446744073709551616", self: expect.stringContaining("Circular") },
    expect.stringContaining("does not record"),
    expect.stringContaining("breaks off"),
  ]);
});

test("a lazy query and a generator run inside their call", async () => {
  const { watch, runs } = await start();
  // biome-ignore lint/suspicious/noThenProperty: as a query builder has
  const lazy = watch.tool("lazy", () => ({ then: (resolve) => resolve(watch.headers().traceparent) }));
  const stream = watch.tool("stream", async function* () {
    yield "working";
    yield watch.headers().traceparent;
  });
  await watch.run({}, async () => {
    await lazy();
    for await (const _ of stream()) expect(watch.headers()).toEqual({});
  });
  const [{ calls }] = await runs();
  expect(calls.map(({ result }) => result.split("-")[2])).toEqual([calls[0].id, calls[1].id]);
});

test("takes its address and token from the environment, and not the application's OTLP headers", async () => {
  const monitor = await fakeMonitor();
  vi.stubEnv("WRITEWATCH_URL", `${monitor.url}/`);
  vi.stubEnv("WRITEWATCH_TOKEN", "secret");
  vi.stubEnv("OTEL_EXPORTER_OTLP_HEADERS", "vendor-key=1");
  const watch = createWritewatch({ headers: { tenant: "a" } });
  await watch.run({}, () => {});
  await watch.shutdown();
  expect(monitor.requests).toMatchObject([{ authorization: "Bearer secret", tenant: "a" }]);
  expect(monitor.requests[0]).not.toHaveProperty("vendor-key");
});

test.each([-1, 503])(
  "while the monitor is down (%i), calls work, verify is inconclusive, and spans wait",
  async (status) => {
    const { watch, monitor, errors } = await start();
    monitor.status = status;
    await watch.run({ id: "r" }, async (run) => {
      expect(watch.tool("t", () => "ok")()).toBe("ok");
      expect(await run.verify({ timeoutMs: 60_000 })).toMatchObject({
        verdict: "inconclusive",
        advice: expect.stringContaining("monitor"),
      });
    });
    expect(errors[0]).toContain("could not be sent yet");
    monitor.status = 200;
    await expect.poll(monitor.runs).toMatchObject([{ name: "r", calls: [{ tool: "t" }], agentEnded: true }]);
  },
);

test("verify gives up on a monitor that does not answer", async () => {
  const { watch, monitor } = await start();
  monitor.status = 0;
  const check = await watch.run({}, (run) => run.verify({ timeoutMs: 50 }));
  expect(check).toMatchObject({ verdict: "inconclusive", reasons: [expect.stringContaining("no answer")] });
  monitor.status = 200;
});

test("a refused batch is reported and given up, and later ones go through", async () => {
  const { watch, monitor, errors, runs } = await start();
  monitor.status = 401;
  await watch.run({ id: "refused" }, () => {});
  expect(await watch.flush()).toBe(false);
  expect(errors).toEqual([expect.stringContaining("answered 401")]);
  monitor.status = 200;
  await watch.run({ id: "taken" }, () => {});
  expect(await runs()).toMatchObject([{ name: "taken" }]);
});

test.each([false, true])(
  "a batch over a proxy's limit is split, and one huge span goes bare (hangs up: %s)",
  async (hangsUp) => {
    const { watch, monitor } = await start();
    Object.assign(monitor, { maxBytes: 100_000, hangsUp });
    const text = watch.tool("text", ({ length }) => "x".repeat(length));
    const lengths = [...Array(20).fill(30_000), 200_000, 5];
    await watch.run({ id: "r" }, () => void lengths.map((length) => text({ length })));
    await expect.poll(() => monitor.runs()[0]?.end).toBeDefined();
    const { calls } = monitor.runs()[0];
    expect(calls.map(({ args }) => args.length)).toEqual(lengths);
    expect(calls.map(({ result }) => result?.length)).toEqual(lengths.with(20, undefined));
    expect(calls[20].hidden.result).toBeDefined();
  },
);

test("the default warning names the failure, and no argument or row", async () => {
  const warnings = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warnings.mockRestore());
  const read = () => Promise.reject(new RangeError("no card 4242"));
  const refused = await start({ onError: undefined });
  refused.monitor.status = 400;
  refused.watch.tool("t", () => 1)({ card: "4242" });
  await refused.watch.flush();
  const { watch } = await start({ onError: undefined });
  await watch.tool("t", () => watch.snapshot({ table: "cards", key: { id: 4242 }, read }, async () => {}))();
  await watch.flush();
  expect(warnings.mock.calls.map(([text]) => text)).toEqual([
    "Spans were refused: the monitor answered 400",
    "No snapshot of cards could be taken: RangeError (set onError for its text)",
  ]);
});

test("what LangGraph's tools return and throw passes through untouched, and is recorded for what it is", async () => {
  const exporter = new InMemorySpanExporter();
  const { watch } = await start({ exporter });
  const message = new ToolMessage({ content: "no such order", status: "error", tool_call_id: "c" });
  const command = new Command({ update: { messages: [message] } });
  const hostile = new Proxy({}, { get: () => expect.unreachable() });
  for (const value of [message, command, hostile]) expect(watch.tool("t", () => value)() === value).toBe(true);
  for (const error of [new GraphInterrupt([]), new ParentCommand(command)]) {
    await expect(watch.tool("t", () => Promise.reject(error))()).rejects.toBe(error);
  }
  await watch.flush();
  const spans = exporter.getFinishedSpans();
  const results = spans.map(({ attributes }) => attributes["gen_ai.tool.call.result"]);
  expect(results).toEqual([message, command, undefined, undefined, command].map((value) => JSON.stringify(value)));
  expect(spans.map(({ status }) => status.code)).toEqual([0, 0, 0, 0, 0]);
  expect(spans.findIndex(({ attributes }) => attributes["writewatch.call.paused"])).toBe(3);
});

test("a generator gets what its reader sends and throws", async () => {
  const { watch } = await start();
  const stream = watch.tool("t", async function* () {
    try {
      yield yield "first";
    } catch (error) {
      return `caught ${error}`;
    }
  })();
  const steps = [await stream.next(), await stream.next("sent"), await stream.throw("it")];
  expect(steps.map(({ value }) => value)).toEqual(["first", "sent", "caught it"]);
});

test("verify sends the draft and the messages so far", async () => {
  const { watch, monitor } = await start();
  await watch.run({}, async (run) => {
    run.message("user", "Refund it.");
    watch.tool("t", () => 1)();
    run.message("assistant", "One moment.");
    await run.verify({ reply: "Refunded." });
  });
  expect(monitor.questions.map((question) => VerifyRequest.parse(question))).toMatchObject([
    {
      reply: "Refunded.",
      messages: [
        { role: "user", text: "Refund it.", afterCalls: 0 },
        { role: "assistant", text: "One moment.", afterCalls: 1 },
      ],
    },
  ]);
});

test("a run's span holds the newest messages, and its calls say early that it verifies", async () => {
  const exporter = new InMemorySpanExporter();
  const { watch } = await start({ exporter });
  await watch.run({}, (run) => run.verify());
  await watch.run({}, (run) => {
    watch.tool("t", () => 1)();
    for (let n = 0; n < 205; n++) run.message("user", `${n}`);
    run.message("system", "left out");
  });
  await watch.flush();
  const [, call, run] = exporter.getFinishedSpans().map(({ attributes }) => attributes);
  expect(call["writewatch.run.verifies"]).toBe(true);
  expect(run["writewatch.run.messages_cut"]).toBe(true);
  const messages = JSON.parse(run["writewatch.run.messages"]);
  expect([messages.length, messages[0]]).toEqual([200, { role: "user", text: "5", atMs: expect.any(Number) }]);
});

test("an exporter that throws fails no call", async () => {
  const exporter = {
    export() {
      throw new Error("broken");
    },
    shutdown: () => Promise.reject(new Error("still broken")),
  };
  const { watch, errors } = await start({ exporter });
  expect(await watch.run({}, () => watch.tool("t", () => 1)())).toBe(1);
  await watch.shutdown();
  expect(errors).toEqual([expect.stringContaining("broken"), "still broken"]);
});

test("what waits for a monitor that is down is bounded", async () => {
  const { watch, monitor, errors } = await start();
  monitor.status = 503;
  const large = watch.tool("large", () => "x".repeat(250_000));
  for (let n = 0; n < 140; n++) large();
  await expect.poll(() => errors).toContain("Spans are dropped: too many are waiting");
});

test.each(["before", "after"])("an application that starts tracing %s the SDK keeps one whole trace", async (order) => {
  let exporter = order === "before" ? startApplicationTracing() : undefined;
  const { watch, runs } = await start();
  await watch.run({ id: "early" }, () => {});
  exporter ??= startApplicationTracing();
  exporter.reset();
  const refund = watch.tool("refund", () =>
    inSpan("UPDATE", () => propagation.getActiveBaggage().getEntry("writewatch.call").value),
  );
  const marker = await inSpan("POST /chat", () => watch.run({ id: "r" }, () => refund({ card: "4242" })));

  const spans = exporter.getFinishedSpans();
  expect(spans.map(({ name }) => name)).toEqual([
    "UPDATE",
    "execute_tool refund",
    "invoke_agent support",
    "POST /chat",
  ]);
  const ids = spans.map((span) => span.spanContext().spanId);
  expect(spans.map((span) => span.parentSpanContext?.spanId)).toEqual([...ids.slice(1), undefined]);
  expect(spans.map((span) => span.attributes)).toEqual([{}, {}, {}, {}]);
  const run = (await runs()).find(({ name }) => name === "r");
  expect(marker).toBe(`00-${spans[0].spanContext().traceId}-${run.calls[0].id}-01`);
  expect(run.callOfSpan.get(ids[1])).toBe(run.calls[0].id);
});

test("an application's sampler loses none of the SDK's spans, and gains none", async () => {
  const exporter = startApplicationTracing({ sampler: new AlwaysOffSampler() });
  const { watch, runs } = await start();
  await inSpan("POST /chat", () => watch.run({ id: "r" }, () => watch.tool("t", () => inSpan("UPDATE", () => 1))()));
  expect(await runs()).toMatchObject([{ name: "r", calls: [{ tool: "t" }], agentEnded: true }]);
  expect(exporter.getFinishedSpans()).toEqual([]);
});

test("the span processor sends what the application traces inside a run, and nothing else", async () => {
  const { watch, monitor, runs } = await start();
  startApplicationTracing({ spanProcessors: [watch.spanProcessor] });
  await inSpan("GET /health", () => {});
  await watch.run({ id: "r" }, () => inSpan("execute_tool search", () => {}));
  expect(await runs()).toMatchObject([{ name: "r", agent: "support", calls: [{ tool: "search" }] }]);
  expect(monitor.spans).toHaveLength(2);
});

test("a service marks writes from the baggage that OpenTelemetry has carried", async () => {
  startApplicationTracing();
  const { watch } = await start();
  const carrier = {};
  const marker = watch.tool("t", () => {
    propagation.inject(context.active(), carrier);
    return watch.markerSql();
  })();
  expect(watch.markerSql()).not.toBe(marker);
  expect(context.with(propagation.extract(context.active(), carrier), watch.markerSql)).toBe(marker);
});
