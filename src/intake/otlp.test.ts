import fc from "fast-check";
import { expect, test } from "vitest";
import { id, jsonBody, protobufBody, span, TRACE, tool } from "../../test/support/otlp.js";
import { InputError } from "../lib/errors.js";
import { readOtlp } from "./otlp.js";
import { IntakeSettings } from "./settings.js";
import { splitTrace } from "./trace.js";

const ARGS = "gen_ai.tool.call.arguments";
const read = (...spans) => readOtlp(jsonBody(...spans), "json");
const callWith = (attributes) => read(span(1, tool("t", {}, attributes))).spans[0].call;
const nested = (depth, wrap, leaf) => Array.from({ length: depth }).reduce(wrap, leaf);

test("a parent by protobuf and a child by JSON with upper-case ids are one run", () => {
  const parent = readOtlp(protobufBody([id(1), { "writewatch.run.id": "r" }]), "protobuf");
  const ids = { traceId: TRACE.toUpperCase(), spanId: id(2).toUpperCase(), parentSpanId: id(1).toUpperCase() };
  const child = read(span(2, tool("t"), ids));
  expect(child.spans[0].parentId).toBe(id(1));
  expect(splitTrace([...child.spans, ...parent.spans])).toMatchObject([
    { name: "r", traceId: TRACE, calls: [{ id: id(2) }] },
  ]);
});

test("numbers stay exact however they are written, and a null double loses no span", () => {
  const values = [
    { intValue: "25" },
    { intValue: 25 },
    { intValue: "9007199254740993" },
    { intValue: "BARE" },
    { doubleValue: null },
  ];
  const body = String(
    jsonBody(span(1, tool("t", {}, { [ARGS]: { arrayValue: { values } }, other: { doubleValue: null } }))),
  );
  const { spans } = readOtlp(Buffer.from(body.replace('"BARE"', "9007199254740995")), "json");
  expect(spans[0].call.args).toEqual([25, 25, "9007199254740993", "9007199254740995", null]);
  expect(callWith({ [ARGS]: '{"id":9007199254740993}' }).args).toEqual({ id: "9007199254740993" });
});

test("structured arguments read the same from protobuf", () => {
  const args = { n: -25, price: 1.5, tags: ["é", true], inner: { big: 2 ** 40 } };
  expect(readOtlp(protobufBody([id(1), tool("t", {}, { [ARGS]: args })]), "protobuf").spans[0].call.args).toEqual(args);
});

test.each([
  ['{"order_id":"OR', /breaks off after 15 characters/],
  ["__REDACTED__", /redacted/],
  ["", /does not record/],
  [`${"[".repeat(100_000)}${"]".repeat(100_000)}`, /deeper than 64/],
])("arguments that are hidden, cut or too deep are not known, with the reason (%#)", (text, reason) => {
  expect(callWith({ [ARGS]: text })).toMatchObject({
    args: undefined,
    hidden: { args: expect.stringMatching(reason) },
  });
});

test.each(["[INFO] saved", "3 rows", '"quoted" text', "a\0b\ud800"])("the plain result %j stays text", (text) => {
  expect(callWith({ "gen_ai.tool.call.result": text }).result).toBe(text);
});

test("names that Postgres would refuse are made storable, and stay distinct", () => {
  const names = ["a\0", "a\ud800", "x".repeat(9000), `${"x".repeat(9000)}y`];
  const ids = read(...names.map((name, n) => span(n + 1, { "writewatch.run.id": name }))).spans.map(
    ({ runId }) => runId,
  );
  expect(new Set(ids).size).toBe(4);
  for (const runId of ids) expect(runId).toMatch(/^[^\0\p{Cs}]{1,200}$/u);
});

test.each([
  [span(2, {}, { traceId: "q83vEjRWeJCrze8SNFZ4kA==" }), /trace id/],
  [span(2, {}, { spanId: "0".repeat(16) }), /span id/],
  [span(2, {}, { endTimeUnixNano: "soon" }), /not times/],
  [{ ...span(2), attributes: {} }, /not a list/],
  [null, /not an object/],
])("one bad span is counted, and its batch is kept (%#)", (bad, reason) => {
  const batch = read(span(1), bad, span(3));
  expect(batch).toMatchObject({ rejected: 1, message: expect.stringMatching(reason), spans: { length: 2 } });
});

test("a span with broken protobuf inside is passed over", () => {
  const body = protobufBody([id(1), { key: "BROKEN" }], [id(2), {}]);
  body[body.indexOf("BROKEN") - 1] = 0x7f;
  expect(readOtlp(body, "protobuf")).toMatchObject({ rejected: 1, spans: [{ spanId: id(2) }] });
});

test("an expectation that cannot be read is a warning to the sender and a gap in the run", () => {
  const batch = read(
    span(1, { "writewatch.run.calls": "[]", "writewatch.run.expectation": '{"changes":[{"table":"t"}]}' }),
  );
  expect(batch).toMatchObject({ rejected: 0, message: expect.stringContaining("changes.0.op") });
  expect(splitTrace(batch.spans)[0].gaps).toEqual([batch.message]);
});

test("a body past a limit is refused", () => {
  const deepJson = jsonBody(span(1, { a: nested(100, (value) => ({ arrayValue: { values: [value] } }), {}) }));
  expect(() => readOtlp(deepJson, "json")).toThrow(/deeper than 64/);
  const deep = protobufBody([id(1), { a: nested(70, (value) => [value], 1) }]);
  expect(() => readOtlp(deep, "protobuf")).toThrow(/deeper than 64/);
  expect(() => readOtlp(jsonBody(span(1), span(2)), "json", IntakeSettings.parse({ maxSpans: 1 }))).toThrow(
    /more than 1/,
  );
});

test("damaged input gives spans or an InputError, and nothing else", () => {
  const attempt = (bytes, encoding) => {
    try {
      splitTrace(readOtlp(bytes, encoding).spans);
    } catch (error) {
      expect(error).toBeInstanceOf(InputError);
    }
  };
  const whole = protobufBody([id(1), tool("t", { a: 1 }, { list: [1, { b: 2.5 }] })], [id(2), tool("u")]);
  const fields = fc.constantFrom(...Object.keys(span(1)), "status", "events", "kind");
  fc.assert(
    fc.property(fc.nat(whole.length - 1), fc.nat(255), fields, fc.jsonValue(), (at, byte, field, value) => {
      attempt(Buffer.from(whole).fill(byte, at, at + 1), "protobuf");
      attempt(whole.subarray(0, at), "protobuf");
      attempt(jsonBody({ ...span(1, tool("t")), [field]: value }), "json");
      attempt(Buffer.from(JSON.stringify({ resourceSpans: value })), "json");
    }),
    { seed: 1, numRuns: 1000 },
  );
});
