import { describe, expect, test } from "vitest";
import { jsonBody, runsOf, span, tool, toolEvent } from "../../test/support/otlp.js";
import { groupTries } from "../model/call.js";
import { readOtlp } from "./otlp.js";
import { readPlainEvent } from "./plain-event.js";
import { IntakeSettings } from "./settings.js";

const spansOf = (...raw) => readOtlp(jsonBody(...raw), "json").spans;
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const through = (attributes) => (value) => spansOf(span(1, attributes(asText(value))))[0].call;

const WAYS = {
  GenAI: through((text) => tool("t", {}, { "gen_ai.tool.call.result": text })),
  "the SDKs": through((text) => tool("t", {}, { "gen_ai.tool.call.result": text, "writewatch.call.marked": true })),
  MCP: through((text) => ({ "mcp.method.name": "tools/call", "gen_ai.tool.call.result": text })),
  OpenInference: through((text) => ({ "openinference.span.kind": "TOOL", "tool.name": "t", "output.value": text })),
  Traceloop: through((text) => ({ "traceloop.span.kind": "tool", "traceloop.entity.output": text })),
  Vercel: through((text) => ({ "ai.operationId": "ai.toolCall", "ai.toolCall.result": text })),
  "plain events": (result) => readPlainEvent(toolEvent({ result }), IntakeSettings.parse({})).call,
};

const REFUND = { refund_id: "R-1" };
const text = (value) => ({ type: "text", text: asText(value) });
const js = (kwargs) => ({ lc: 1, type: "constructor", id: ["langchain_core", "messages", "ToolMessage"], kwargs });
const fields = (content, more = {}) => ({ content, tool_call_id: "c1", ...more });
const python = (content, more) => ({ type: "tool", ...fields(content, more) });
const command = (update) => ({ graph: null, update, resume: null, goto: [] });

const WRAPPED = [
  js(fields(asText(REFUND))),
  python([{ ...text(REFUND), id: "lc_1" }], { status: "success" }),
  { type: "tool", data: python(asText(REFUND)) },
  { lg_name: "Command", update: { messages: [js(fields(asText(REFUND)))] }, goto: [] },
  { lg_name: "Command", update: [["messages", [{ role: "tool", ...fields(asText(REFUND)) }]]], goto: [] },
  command({ total: 1, history: [python("older", { tool_call_id: "c0" }), python(asText(REFUND))] }),
  [command({ total: 1 }), python(asText(REFUND))],
  js(fields(asText({ content: [text(REFUND)] }))),
  { content: [text(REFUND)], resultType: "complete" },
  { content: [text(REFUND), { type: "image", data: "" }], isError: false, trace: "x" },
  { meta: null, content: [text(REFUND)], structured_content: null, is_error: false, result_type: "complete" },
  { content: [text("Done")], structured_content: REFUND, data: REFUND, is_error: false },
  { status: "success", content: [{ json: REFUND }], toolUseId: "c1" },
  { return_value: REFUND, content: null, metadata: null, kind: "tool-return" },
];
const FAILED = [
  js(fields("locked", { status: "error" })),
  python("locked", { status: "error" }),
  command({ messages: [python("locked", { status: "error" })] }),
  { content: [text("locked")], isError: true, resultType: "complete" },
  { meta: null, content: [{ ...text("locked"), meta: null }], structured_content: null, is_error: true },
  { meta: null, content: [text("locked")], structuredContent: null, isError: true },
  { status: "error", content: [{ text: "locked" }] },
  { message: "locked", reason: "tool_reported", code: null, retryable: false, details: {} },
  { error: true, message: "locked", validationErrors: { errors: [] } },
];
const PAUSED = [
  { resultType: "input_required", inputRequests: {} },
  { meta: null, result_type: "input_required", input_requests: null, request_state: "s" },
  { task: { taskId: "1", status: "working", ttl: null } },
  { messages: [], __interrupt__: [{ value: "Approve?" }] },
];
const NOT_KNOWN = [
  command({ total: 1 }),
  { content: [text("a"), text("b")] },
  { content: [text(REFUND)], resultType: "streamed" },
  { lc: 1, type: "not_implemented", id: ["langgraph", "types", "Command"], repr: "Command(...)" },
  "content='{}' name='t' tool_call_id='c1'",
  "Command(update={'messages': []})",
];
const ORDINARY = [
  { status: "error", id: 7 },
  { status: "error", content: "disk full" },
  { status: "success", content: [] },
  { status: "error", content: [{ id: 1, text: "a note" }] },
  { error: "none found" },
  { error: true, message: "a logged event" },
  { content: [] },
  { content: [{ id: 1 }], isError: true },
  { content: [text("a paragraph")], title: "A page" },
  { type: "tool", content: "hammer", status: "error" },
  { resultType: "matrix", result: [] },
  { task: { taskId: "1", status: "open" } },
  { update: { version: 2 }, goto: "/home" },
  { output: "built" },
  { result: 3 },
  [text("a note")],
];

describe.each(Object.entries(WAYS))("through %s", (_name, callWith) => {
  const each = (values, outcome) => {
    for (const value of values) expect(callWith(value), asText(value)).toMatchObject(outcome);
  };

  test("a wrapped result is unwrapped, and a wrapped error or pause is one", () => {
    for (const value of WRAPPED)
      expect([callWith(value).ok, callWith(value).result], asText(value)).toEqual([true, REFUND]);
    each(FAILED, { ok: false, error: "locked", paused: undefined });
    each(PAUSED, { ok: false, error: undefined, paused: true });
    each(["content='locked' tool_call_id='c1' status='error'"], { ok: false });
  });

  test("a wrapper that gives no one value is not known, and an ordinary result stays what it is", () => {
    each(NOT_KNOWN, { ok: true, result: undefined, hidden: { result: expect.any(String) } });
    for (const value of ORDINARY) expect([callWith(value).ok, callWith(value).result]).toEqual([true, value]);
  });
});

const thrown = (type, message = "") => ({
  status: { code: 2, message },
  events: [{ name: "exception", attributes: [{ key: "exception.type", value: { stringValue: type } }] }],
});

test.each([
  ["GraphInterrupt", { ok: false, paused: true, error: undefined }],
  ["pydantic_ai.exceptions.CallDeferred", { ok: false, paused: true }],
  ["langgraph.errors.ParentCommand", { ok: true, result: undefined }],
  ["shop.errors.ApprovalRequired", { ok: false, paused: undefined, errorCode: "shop.errors.ApprovalRequired" }],
  ["KeyboardInterrupt", { ok: false, paused: undefined }],
])("a tool that throws %s", (type, outcome) => {
  expect(spansOf(span(1, tool("t"), thrown(type)))[0].call).toMatchObject(outcome);
});

test("a pause that one layer reports as an error is a pause", () => {
  const wrapper = span(2, tool("t", {}, { "writewatch.call.marked": true }), { parent: 1, ...thrown("Error", "[]") });
  const [{ calls }] = runsOf(spansOf(span(1, tool("t"), { to: 9, ...thrown("GraphInterrupt") }), wrapper));
  expect(calls).toMatchObject([{ ok: false, paused: true }]);
  expect(calls[0].error).toBeUndefined();
});

test("Google ADK with content turned off has no arguments, not empty ones", () => {
  const own = { "gcp.vertex.agent.tool_call_args": "{}", "gcp.vertex.agent.tool_response": "{}" };
  const [{ call }] = spansOf(span(1, own, { name: "execute_tool refund" }));
  expect(call).toMatchObject({ tool: "refund", ok: true, args: undefined, result: undefined });
});

describe("a provider that uses an id again", () => {
  const CHAT = { "gen_ai.operation.name": "chat" };
  const refund = (id = "call_0") => tool("refund", { amount: 25 }, { "gen_ai.tool.call.id": id });
  const sizes = (...raw) => groupTries(runsOf(spansOf(...raw))[0].calls).map((tries) => tries.length);

  test("makes a new call with each answer, and a retry with none", () => {
    expect(sizes(span(1, CHAT), span(3, refund()), span(5, refund()), span(7, CHAT), span(9, refund()))).toEqual([
      2, 1,
    ]);
  });

  test("is told also where the model's span lasts until its calls are over", () => {
    const [first, second] = [span(1, CHAT, { to: 6 }), span(7, CHAT, { to: 12 })];
    expect(sizes(first, span(3, refund(), { parent: 1 }), second, span(9, refund(), { parent: 7 }))).toEqual([1, 1]);
  });

  test("gives no answer by a request that failed, or by a model inside the tool", () => {
    const between = [span(4, CHAT, { parent: 3 }), span(7, CHAT, { status: { code: 2 } })];
    expect(sizes(span(1, CHAT), span(3, refund(), { to: 6 }), ...between, span(9, refund()))).toEqual([2]);
  });

  test("is told by a new turn where no model has spans, unless the id is unique", () => {
    const turns = (id) =>
      [1, 5].flatMap((n) => [
        span(n, { "gen_ai.operation.name": "invoke_agent" }, { to: n + 3 }),
        span(n + 1, refund(id), { parent: n }),
      ]);
    expect(sizes(...turns("call_0"))).toEqual([1, 1]);
    expect(sizes(...turns("call_Xk29fBq7"))).toEqual([2]);
  });
});
