import { expect, test } from "vitest";
import { id, jsonBody, span, tool } from "../../test/support/otlp.js";
import { readOtlp } from "./otlp.js";
import { splitTrace } from "./trace.js";

const AGENT = { "gen_ai.operation.name": "invoke_agent" };
const WRAPPED = { "writewatch.call.marked": true };
const run = (name) => ({ "writewatch.run.id": name });
const end = (...calls) => ({ "writewatch.run.calls": JSON.stringify(calls.map(id)) });
const framework = (name, args) => ({
  "openinference.span.kind": "TOOL",
  "tool.name": name,
  "input.value": JSON.stringify(args),
});

function split(...raw) {
  const { spans } = readOtlp(jsonBody(...raw), "json");
  const parts = splitTrace(spans);
  expect(splitTrace(spans.toReversed())).toEqual(parts);
  return parts;
}
const callsByRun = (parts) => Object.fromEntries(parts.map(({ name, calls }) => [name, calls.map((call) => call.id)]));

test("application spans and model fragments are no run, but a turn with no call is", () => {
  const chat = { "gen_ai.operation.name": "chat", "gen_ai.conversation.id": "c" };
  expect(split(span(1, { "session.id": "s" }), span(2, chat, { parent: 1 }))).toEqual([]);
  const reply = { "gen_ai.output.messages": '[{"parts":[{"type":"text","content":"Done!"}]}]' };
  expect(split(span(1, { ...AGENT, ...reply }))).toMatchObject([
    { calls: [], reply: "Done!", agentEnded: true, agent: "shop" },
  ]);
});

test("a batch job's trace has a part for each run, and none for the job", () => {
  const parts = split(
    span(1, AGENT, { to: 100 }),
    span(2, { ...run("a"), ...end(4) }, { parent: 1, to: 50 }),
    span(3, { ...run("b"), ...end() }, { parent: 1, to: 50 }),
    span(4, tool("t"), { parent: 2 }),
    span(5, tool("t"), { parent: 3 }),
  );
  expect(callsByRun(parts)).toEqual({ a: [id(4)], b: [id(5)] });
  expect(parts[0].end).toEqual({ calls: [id(4)] });
});

test("before their parents arrive, a framework's spans go to the run of their kin", () => {
  const parts = split(
    span(1, tool("t", {}, { ...WRAPPED, ...run("a") }), { parent: 90 }),
    span(2, tool("u", {}, { ...WRAPPED, ...run("b") }), { parent: 91 }),
    span(3, framework("read", {}), { parent: 91 }),
  );
  expect(callsByRun(parts)).toEqual({ a: [id(1)], b: [id(2), id(3)] });
});

test("a framework's span, a wrapper, an MCP server's span and the SQL under them are one call", () => {
  const mcp = { "mcp.method.name": "tools/call", "gen_ai.tool.name": "refund" };
  const [part] = split(
    span(1, framework("shop_refund", { raw: 1 }), { to: 20 }),
    span(2, tool("refund", { parsed: 1 }, { ...WRAPPED, "writewatch.span.stand_in": id(9) }), { parent: 1, to: 19 }),
    span(3, mcp, { parent: 9, kind: 2, from: 5000, status: { code: 2, message: "locked" } }),
    span(4, { "db.system.name": "postgresql" }, { parent: 3 }),
  );
  expect(part.calls).toMatchObject([
    { id: id(2), tool: "refund", args: { parsed: 1 }, ok: false, error: "locked", marked: true },
  ]);
  expect([1, 2, 3, 4, 9].map((n) => part.callOfSpan.get(id(n)))).toEqual(Array(5).fill(id(2)));
});

test("a tool that both an MCP client and its server wrap is one call, with what the server's gate did", () => {
  const mcp = { "mcp.method.name": "tools/call", "gen_ai.tool.name": "refund" };
  const gated = { ...WRAPPED, "writewatch.call.gate": '{"outcome":"allowed"}' };
  const [part] = split(
    span(1, tool("refund", { order: 7 }, WRAPPED), { to: 20 }),
    span(2, mcp, { parent: 1, kind: 2, to: 19 }),
    span(3, tool("refund", { order: 7 }, gated), { parent: 2, to: 18 }),
  );
  expect(part.calls).toMatchObject([{ id: id(1), gate: { outcome: "allowed" } }]);
  expect(part.callOfSpan.get(id(3))).toBe(id(1));
});

test("parallel calls of one tool each find their wrapper beside them, and twins stay two", () => {
  const during = { parent: 99, from: 0, to: 50 };
  const orders = ["x", "y", "y"];
  const [part] = split(
    ...orders.map((order, n) => span(1 + n, framework("refund", { order }), during)),
    ...orders.toReversed().map((order, n) => span(11 + n, tool("refund", { order }, WRAPPED), { ...during, from: 1 })),
  );
  expect(part.calls).toHaveLength(3);
  expect([1, 2, 3].map((n) => part.callOfSpan.get(id(n)))).toEqual([id(13), id(11), id(12)]);
});

test("a framework's span that starts after its tool has answered is still the same call", () => {
  const wrapper = span(1, tool("refund", { order: "x" }, WRAPPED));
  const late = (order) => span(2, framework("refund", { order }), { from: 300 });
  expect(split(wrapper, late("x"))[0].calls).toHaveLength(1);
  expect(split(wrapper, late("y"))[0].calls).toHaveLength(2);
});

test("a retry, and a tool that calls itself, are calls of their own", () => {
  const same = tool("refund", {}, { "gen_ai.tool.call.id": "call_1" });
  const [part] = split(span(1, same, { to: 9 }), span(2, same, { parent: 1 }), span(10, same));
  expect(part.calls).toHaveLength(3);
});

test("an agent that a tool starts neither ends the run, nor names it, nor speaks for it", () => {
  const inner = { ...AGENT, "gen_ai.agent.name": "researcher", "writewatch.run.reply": "found it" };
  const [part] = split(span(1, tool("ask"), { parent: 99, to: 9 }), span(2, inner, { parent: 1 }));
  expect(part).toMatchObject({ agentEnded: false, agent: "shop", reply: undefined });
});

test("a wrapped run is not over when the framework's turn is", () => {
  const turn = [
    span(2, AGENT, { parent: 1, to: 9 }),
    span(3, tool("t", {}, { ...WRAPPED, ...run("a") }), { parent: 2 }),
  ];
  expect(split(...turn)[0].agentEnded).toBe(false);
  expect(split(...turn, span(1, { ...run("a"), ...end(3) }, { to: 10 }))[0].agentEnded).toBe(true);
});

test("parents that form a loop, or a very long chain, are read", () => {
  expect(split(span(1, tool("t"), { parent: 2 }), span(2, {}, { parent: 1 }))[0].calls).toHaveLength(1);
  const link = (n) => ({ traceId: "t", spanId: `s${n}`, parentId: `s${n + 1}`, startMs: n, endMs: n });
  const chain = Array.from({ length: 20_000 }, (_, n) => link(n));
  chain.push({ ...link(20_000), call: { tool: "t", ok: true } });
  expect(splitTrace(chain)[0].callOfSpan.get("s0")).toBe("s20000");
});
