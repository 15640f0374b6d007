import { expect, test } from "vitest";
import { readPlainEvent } from "./plain-event.js";
import { IntakeSettings } from "./settings.js";
import { splitTrace } from "./trace.js";

const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";
const traceparent = (digit) => `00-${traceId}-${digit.repeat(16)}-01`;
const common = {
  runId: "r",
  agent: "support",
  startedAt: "1970-01-01T00:00:01Z",
  endedAt: "1970-01-01T01:00:02+01:00",
};
const call = { type: "tool_call", traceparent: traceparent("a"), ...common, tool: "refund", ok: true };
const end = { type: "run_end", traceparent: traceparent("b"), ...common, calls: [traceparent("a")] };
const read = (event) =>
  readPlainEvent(Buffer.from(typeof event === "string" ? event : JSON.stringify(event)), IntakeSettings.parse({}));

test("a call and its run's end make one ended run, in which the call's traceparent names the call", () => {
  const id = "a".repeat(16);
  const parts = splitTrace([read(end), read({ ...call, args: { order: 7 }, marked: true })]);
  expect(parts).toMatchObject([{ traceId, name: "r", agent: "support", end: { calls: [id] } }]);
  expect(parts[0].calls).toMatchObject([{ id, args: { order: 7 }, marked: true, startMs: 1000, endMs: 2000 }]);
  expect(parts[0].callOfSpan.get(id)).toBe(id);
});

test("keeps long numbers exact, and reads past a byte order mark and unset fields written as null", () => {
  const text = JSON.stringify({ ...call, error: null, toolCallId: null, result: "ID" });
  expect(read(`\uFEFF${text.replace('"ID"', "9007199254740993")}\r\n`).call).toEqual({
    tool: "refund",
    ok: true,
    result: "9007199254740993",
  });
});

test("shortens a name that no index could hold, and keeps different ones apart", () => {
  const [one, other] = ["1", "2"].map((last) => read({ ...call, runId: "x".repeat(9000) + last }).runId);
  expect(one.length).toBeLessThan(1000);
  expect(one).not.toBe(other);
});

test.each([
  ["{cut", /^bad JSON/],
  ["[".repeat(100_000), /nests deeper than 64/],
  [{ ...call, startedAt: "0001-01-01T00:00:00Z" }, /^startedAt: expected a time since 1970/],
  [[call], /^event: /],
  [{ ...call, type: "call" }, /^type: /],
  [{ ...call, arguments: {} }, /"arguments"/],
  [{ ...call, traceparent: traceparent("0") }, /^traceparent: expected a W3C/],
  [{ ...call, endedAt: "2026-01-31 09:30" }, /^endedAt: expected a time/],
  [{ ...end, traceparent: traceparent("a") }, /span id of its own/],
])("refuses a bad event and names the cause (%#)", (event, cause) => {
  expect(() => read(event)).toThrow(cause);
});
