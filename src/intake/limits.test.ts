import { expect, test } from "vitest";
import { id, jsonBody, protobufBody, span, tool, toolEvent } from "../../test/support/otlp.js";
import { createRedactor } from "../redaction/redact.js";
import { RedactSettings } from "../redaction/settings.js";
import { createIntake } from "./intake.js";
import { readOtlp } from "./otlp.js";
import { readPlainEvent } from "./plain-event.js";
import { IntakeSettings } from "./settings.js";

const RESULT = "gen_ai.tool.call.result";
const limits = IntakeSettings.parse({ maxItems: 1000, maxSpans: 1000 });
const many = (count, item) => Array(count).fill(item);
const TOO_LARGE = {
  ok: true,
  args: { a: 1 },
  result: undefined,
  hidden: { result: expect.stringMatching(/too many items/) },
};

test.each([2000, 20_000])(
  "a result of %i items is not known, however it is written, and costs nothing else",
  (count) => {
    const structured = { arrayValue: { values: many(count, { kvlistValue: {} }) } };
    const big = (result) => tool("t", { a: 1 }, { [RESULT]: result, other: result, "writewatch.run.id": "r" });
    const next = tool("u", {}, { [RESULT]: "[1]" });
    const batches = [
      ...[JSON.stringify(many(count, {})), structured].map((result) =>
        readOtlp(jsonBody(span(1, big(result)), span(2, next)), "json", limits),
      ),
      ...[many(count, {}), { inner: Object.fromEntries(many(count, 0).map((_, n) => [`k${n}`, n])) }].map((result) =>
        readOtlp(protobufBody([id(1), big(result)], [id(2), next]), "protobuf", limits),
      ),
    ];
    for (const { spans } of batches)
      expect(spans).toMatchObject([{ runId: "r", call: TOO_LARGE }, { call: { result: [1] } }]);
  },
);

test("the limit also holds for JSON text inside a wrapper", () => {
  const result = JSON.stringify({ content: [{ type: "text", text: JSON.stringify(many(2000, {})) }] });
  const { spans } = readOtlp(jsonBody(span(1, tool("t", { a: 1 }, { [RESULT]: result }))), "json", limits);
  expect(spans[0].call).toMatchObject(TOO_LARGE);
});

test("a request that is read piece by piece gives what it gives whole, and is refused where it is broken", () => {
  const spans = Array.from({ length: 900 }, (_, n) => span(n + 1, tool('a "tool", [x]\\', { n, list: many(70, n) })));
  const text = JSON.stringify(JSON.parse(jsonBody(...spans)), null, 1);
  const read = (body, settings = limits) => readOtlp(Buffer.from(body), "json", settings);
  expect(JSON.stringify(read(text))).toBe(JSON.stringify(read(text, IntakeSettings.parse({}))));
  expect(read(text).spans.at(-1).call.args).toEqual({ n: 899, list: many(70, 899) });
  for (const broken of [text.slice(0, -1), text.slice(0, text.length >> 1), `${text}]`, text.replace(":", ",")]) {
    expect(() => read(broken)).toThrow(/not JSON/);
  }
});

test("a span with a flood of events is rejected alone, and a flood in the envelope is refused", () => {
  const batch = readOtlp(jsonBody(span(1, {}, { events: many(20_000, {}) }), span(2)), "json", limits);
  expect(batch).toMatchObject({ rejected: 1, spans: [{ spanId: id(2) }], message: expect.stringMatching(/more than/) });
  const flood = Buffer.from(JSON.stringify({ resourceSpans: many(20_000, {}) }));
  expect(() => readOtlp(flood, "json", limits)).toThrow(/too large/);
});

test("a plain event's result with too many items is not known", () => {
  const event = toolEvent({ args: { a: 1 }, result: many(2000, {}) });
  expect(readPlainEvent(event, limits).call).toEqual({ tool: "t", ...TOO_LARGE });
});

test("an error about broken JSON quotes none of it", () => {
  const body = Buffer.from('{"args": secret}');
  for (const read of [() => readOtlp(body, "json"), () => readPlainEvent(body, limits)]) {
    expect(read).toThrow(/JSON: unexpected text$/);
  }
});

test("the store's error loses the values that it was given, and keeps its code", async () => {
  const failure = Object.assign(new Error("no space"), { code: "53100", params: ["secret"], detail: "Row (secret)" });
  const db = { query: () => Promise.reject(failure) };
  const intake = createIntake({ db, settings: limits, redactor: createRedactor(RedactSettings.parse({})) });
  const error = await intake.ingest("production", readOtlp(jsonBody(span(1)), "json").spans).catch((it) => it);
  expect({ ...error }).toEqual({ code: "53100" });
});
