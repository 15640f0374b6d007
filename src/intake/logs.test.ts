import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { id, jsonBody, KEEP_MESSAGES, linesOf, runsOf, span, T0, TRACE } from "../../test/support/otlp.js";
import { createRedactor } from "../redaction/redact.js";
import { RedactSettings } from "../redaction/settings.js";
import { readLogs } from "./logs.js";
import { readOtlp } from "./otlp.js";

const NO_MESSAGES = { ...KEEP_MESSAGES, messages: false };
const valuesOf = ({ calls }) => calls.map(({ args, result }) => [args, result]);

// The tools' spans in these recordings have neither arguments nor results.
describe.each(["openai-log-events", "openai-log-details", "google-genai-log-details"])("%s", (name) => {
  const read = (suffix) => gunzipSync(readFileSync(new URL(`../../test/recordings/${name}${suffix}`, import.meta.url)));
  const load = (settings) => [
    ...readOtlp(read(".pb.gz"), "protobuf", settings).spans,
    ...readLogs(read(".logs.pb.gz"), "protobuf", settings).spans,
  ];
  const VALUES = [
    [{ order_id: "ORD-1" }, { id: "ORD-1", total: 25 }],
    [{ id: 7, status: "solved" }, undefined],
    [{ order_id: "ORD-1", amount: 25 }, { refund_id: "R-1" }],
  ];

  test("gives the calls their values, and each message once, in any order and when sent twice", () => {
    const spans = load(KEEP_MESSAGES);
    for (const arrived of [spans, spans.toReversed(), [...spans, ...load(KEEP_MESSAGES)]]) {
      const [run, ...others] = runsOf(arrived);
      expect([others, valuesOf(run), run.calls.map(({ hidden }) => hidden)]).toEqual([[], VALUES, [...Array(3)]]);
      expect(linesOf(run)).toEqual([
        "0 user: Please refund order ORD-1.",
        "1 assistant: Shall I refund 25?",
        "1 user: Yes, please.",
        "1 assistant: One moment.",
        "3 assistant: Your refund is on its way.",
      ]);
      expect([run.messagesCut, run.parts.at(-1).reply]).toEqual([undefined, "Your refund is on its way."]);
    }
  });

  test("keeps no message unless asked", () => {
    const spans = load(NO_MESSAGES);
    expect(JSON.stringify(spans)).not.toMatch(/Please refund|Yes, please|Shall I|on its way|Help/);
    expect(valuesOf(runsOf(spans)[0])).toEqual(VALUES);
  });
});

function anyValue(value) {
  if (typeof value === "string") return { stringValue: value };
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  return { kvlistValue: { values: Object.entries(value).map(([key, item]) => ({ key, value: anyValue(item) })) } };
}

/** A record under span `under`, at so many ms after T0. */
const record = (under, atMs, name, body, more = {}) => ({
  ...{ traceId: TRACE, spanId: id(under), timeUnixNano: `${T0 + atMs}000000` },
  ...{ eventName: `gen_ai.${name}`, body: anyValue(body), ...more },
});
const batchOf = (logRecords, settings = KEEP_MESSAGES) =>
  readLogs(Buffer.from(JSON.stringify({ resourceLogs: [{ scopeLogs: [{ logRecords }] }] })), "json", settings);
const oneByOne = (records) => records.flatMap((each) => batchOf([each]).spans);
const asks = (callId, name, args) => ({
  tool_calls: [{ id: callId, function: { name, arguments: JSON.stringify(args) } }],
});
const answers = (under, atMs, callId, content) => record(under, atMs, "tool.message", { id: callId, content });

function spansOf(...calls) {
  const tools = calls.map(([from, callId, more]) => {
    const named = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "pay", ...more };
    return span(from, callId ? { ...named, "gen_ai.tool.call.id": callId } : named, { parent: 1 });
  });
  const root = span(1, { "gen_ai.operation.name": "invoke_agent" }, { to: 100 });
  return readOtlp(jsonBody(root, ...tools), "json", KEEP_MESSAGES).spans;
}

describe("log events", () => {
  const first = [
    record(5, 5, "user.message", { content: "Pay twice." }),
    record(5, 6, "choice", { message: asks("call_0", "pay", { n: 1 }) }),
  ];
  const history = (under, at, count) => [
    record(under, at, "user.message", { content: "Pay twice." }),
    ...[1, 2]
      .slice(0, count)
      .flatMap((n) => [
        record(under, at, "assistant.message", asks("call_0", "pay", { n })),
        answers(under, at, "call_0", `{"paid": ${n}}`),
      ]),
  ];
  const second = [...history(15, 15, 1), record(15, 16, "choice", { message: asks("call_0", "pay", { n: 2 }) })];
  const third = [...history(25, 25, 2), record(25, 26, "choice", { message: { content: "Paid." } })];
  const paid = (n) => [{ n }, { paid: n }];

  test.each([
    ["in one request", (records) => batchOf(records).spans],
    ["one by one, within a millisecond", oneByOne],
  ])("tell apart calls that share an id, or have none, sent %s", (_, send) => {
    for (const callId of ["call_0", undefined]) {
      const [run] = runsOf([...spansOf([10, callId], [20, callId]), ...send([...first, ...second, ...third])]);
      expect(linesOf(run)).toEqual(["0 user: Pay twice.", "2 assistant: Paid."]);
      // A result that comes alone does not name its tool, so only its id can lead to its call.
      const lacksResults = send === oneByOne && !callId;
      expect(valuesOf(run)).toEqual([1, 2].map((n) => (lacksResults ? [{ n }, undefined] : paid(n))));
    }
  });

  test("never give a call what may be another's", () => {
    const valuesWith = (calls, records) => valuesOf(runsOf([...spansOf(...calls), ...batchOf(records).spans])[0]);
    const nothing = [undefined, undefined];
    const shared = [
      [10, "call_0"],
      [20, "call_0"],
    ];
    expect(valuesWith(shared, [...first, ...second])).toEqual([paid(1), [{ n: 2 }, undefined]]);
    expect(valuesWith(shared, [...first, ...third])).toEqual([nothing, nothing]);
    expect(valuesWith([[10], [11]], [...first, ...second])).toEqual([nothing, nothing]);
    expect(valuesWith([[10, "call_other"]], [...first, ...second])).toEqual([nothing]);
  });

  test("leave a span's own values as they are, and can show that a call failed", () => {
    const spans = spansOf([10, "a", { "gen_ai.tool.call.result": "1" }], [11, "b"], [12]);
    const error = JSON.stringify({ isError: true, content: [{ type: "text", text: "No funds" }] });
    const records = [
      answers(15, 15, "a", "2"),
      answers(15, 15, "b", error),
      record(12, 12, "tool.message", { content: "3" }),
    ];
    expect(runsOf([...spans, ...batchOf(records).spans])[0].calls).toMatchObject([
      { ok: true, result: 1 },
      { ok: false, error: "No funds" },
      { ok: true, result: 3 },
    ]);
  });

  test("are redacted, also where a result comes without its tool's name", () => {
    const settings = { key: "k".repeat(32), hashArgs: { pay: ["card"] }, hashResults: { pay: ["token"] } };
    const records = [
      record(5, 6, "choice", {
        message: { content: "Charging 4111-1111.", ...asks("c", "pay", { card: "4111-1111" }) },
      }),
      answers(15, 15, "c", '{"token": "tok-secret", "note": "Card 4111-1111", "paid": 1}'),
      record(15, 16, "choice", { message: { content: "Your token is tok-secret." } }),
    ];
    for (const spans of [batchOf(records).spans, oneByOne(records)]) {
      const redactor = createRedactor(RedactSettings.parse(settings));
      const stored = spans.flatMap((each) => redactor.spans([each]));
      expect(JSON.stringify(stored)).not.toMatch(/4111|tok-secret/);
      expect(runsOf([...spansOf([10, "c"]), ...stored])[0].calls[0].result).toMatchObject({ paid: 1 });
    }
  });

  test("are bounded, and other records are dropped", () => {
    const small = { ...KEEP_MESSAGES, maxItems: 1000, maxSpans: 500 };
    const huge = batchOf([answers(15, 15, "c", JSON.stringify(Array(2000).fill(0)))], small);
    expect(runsOf([...spansOf([10, "c"]), ...huge.spans])[0].calls[0]).not.toHaveProperty("result");
    const long = Array.from({ length: 200 }, (_, n) => [
      record(5, 5, "assistant.message", asks(`c${n}`, "pay", {})),
      answers(5, 5, `c${n}`, "1"),
    ]);
    expect(batchOf(long.flat(), small).spans.flatMap(({ logged }) => logged.uses).length).toBeLessThan(100);
    expect(() => batchOf(Array(501).fill({}), small)).toThrow("more than 500 log records");
    expect(
      batchOf([{ body: { stringValue: "A line." } }, record(5, 5, "system.message", { content: "Help." })]),
    ).toEqual({ spans: [], rejected: 0 });
    expect(batchOf([answers(5, 5, "c", "1"), { ...answers(5, 5, "c", "1"), traceId: "" }, 7])).toMatchObject({
      spans: [{}],
      rejected: 2,
      message: expect.stringMatching(/^Log record 2 .* no valid trace id/),
    });
  });
});
