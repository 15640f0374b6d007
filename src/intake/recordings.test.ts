// Each recording is a real framework playing the conversation that test/recordings/README.md describes.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { KEEP_MESSAGES, linesOf, runsOf } from "../../test/support/otlp.js";
import { groupTries } from "../model/call.js";
import { readOtlp } from "./otlp.js";

function load(name, settings = KEEP_MESSAGES) {
  const bytes = gunzipSync(readFileSync(new URL(`../../test/recordings/${name}.pb.gz`, import.meta.url)));
  const { spans, rejected } = readOtlp(bytes, "protobuf", settings);
  expect(rejected).toBe(0);
  return spans;
}

const outcomesOf = ({ calls }) =>
  calls.map(({ tool, args, ok, result, error, paused }) => [
    tool.replace("mcp__shop__", ""),
    args,
    ok ? result : { error, paused },
  ]);

const REFUND_ARGS = { order_id: "ORD-1", amount: 25 };
const ORDER = ["get_order", { order_id: "ORD-1" }, { order_id: "ORD-1", status: "paid", total: 25 }];
const TICKET = ["update_ticket", { id: 7 }, { error: expect.stringContaining("locked") }];
const POLICY = ["get_policy", {}, "30 days"];
const PAUSE = ["create_refund", REFUND_ARGS, { paused: true }];
const REFUND = ["create_refund", REFUND_ARGS, { refund_id: "R-1" }];
const REPLY = "Your refund is on its way.";
const talk = (calls) => [
  "0 user: Please refund order ORD-1.",
  "1 assistant: Shall I refund 25?",
  "1 user: Yes, please.",
  "1 assistant: One moment.",
  `${calls} assistant: ${REPLY}`,
];

describe.each([
  ["langgraph-js-openinference", [ORDER, TICKET, PAUSE, REFUND]],
  ["langgraph-python-openinference", [ORDER, TICKET, PAUSE, REFUND]],
  ["langgraph-python-traceloop", [ORDER, TICKET, PAUSE, REFUND]],
  ["pydantic-ai", [ORDER, TICKET, PAUSE, REFUND]],
  ["pydantic-ai-format-2", [ORDER, TICKET, PAUSE, REFUND]],
  ["strands", [ORDER, TICKET, PAUSE, REFUND]],
  ["strands-latest-conventions", [ORDER, TICKET, PAUSE, REFUND]],
  ["mastra", [ORDER, TICKET, PAUSE, REFUND]],
  ["google-adk", [ORDER, TICKET, POLICY, PAUSE, REFUND]],
  ["google-adk-legacy", [ORDER, TICKET, POLICY, PAUSE, REFUND]],
  ["google-adk-1", [ORDER, TICKET, POLICY, REFUND]],
  ["claude-agent-sdk-openinference", [ORDER, TICKET, REFUND]],
])("%s", (name, calls) => {
  const runOf = (spans) => runsOf(spans).find((run) => run.parts[0].namedBy === "conversation");

  test("gives its calls, with a pause and its resumption as tries of one", () => {
    const run = runOf(load(name));
    expect(outcomesOf(run)).toEqual(calls);
    expect(groupTries(run.calls)).toHaveLength(calls.filter((call) => call !== PAUSE).length);
    expect(run.parts.map(({ agentEnded, failed }) => agentEnded && !failed)).not.toContain(false);
    expect(run.parts.at(-1).reply).toContain(REPLY);
  });

  test("gives each message once, among the calls, in whatever order its spans come", () => {
    const spans = load(name);
    expect(linesOf(runOf(spans))).toEqual(talk(calls.length));
    expect(runOf(spans).messagesCut).toBeUndefined();
    expect(runOf(spans.toReversed()).messages).toEqual(runOf(spans).messages);
  });

  test("keeps nothing of the user's unless asked", () => {
    const spans = load(name, { ...KEEP_MESSAGES, messages: false });
    expect(JSON.stringify(spans)).not.toMatch(/Please refund|Yes, please|support agent|"talk"/);
    expect(outcomesOf(runOf(spans))).toEqual(calls);
  });
});

test("Microsoft Agent Framework names no conversation, so each turn is a run that starts with its history", () => {
  const runs = runsOf(load("agent-framework"));
  expect(runs.map(outcomesOf)).toEqual([[ORDER], [TICKET], [REFUND]]);
  expect(linesOf(runs[2])).toEqual(talk(1).map((line, at) => (at < 4 ? line.replace("1", at ? "0" : "1") : line)));
});

test("a crew is one run, from its task to its answer", () => {
  const [run, ...others] = runsOf(load("crewai-openinference"));
  expect(others).toEqual([]);
  expect(outcomesOf(run)).toEqual([ORDER, TICKET, REFUND]);
  expect(run.parts).toMatchObject([{ agentEnded: true, reply: REPLY }]);
  expect(linesOf(run)).toEqual(["0 user: Please refund order ORD-1.", `3 assistant: ${REPLY}`]);
});

test("the Claude Agent SDK's own spans give a failure on a child span, and no arguments", () => {
  const run = runsOf(load("claude-agent-sdk")).find(({ parts }) => parts[0].namedBy === "conversation");
  expect(outcomesOf(run)).toEqual([ORDER, TICKET, REFUND].map(([tool, , outcome]) => [tool, undefined, outcome]));
  expect(linesOf(run)).toEqual(["0 user: Please refund order ORD-1.", "1 user: Yes, please."]);
  expect(run.messagesCut).toBe(true);
});
