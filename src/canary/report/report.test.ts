import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folderWith, writewatch } from "../../../test/support/cli.js";
import { Attempt } from "../live/attempt.js";
import { signatureOf } from "./failures.js";
import { reportJunit } from "./junit.js";
import { buildReport } from "./report.js";
import { reportText } from "./text.js";

const attempt = (task: string, outcome: string, more = {}) =>
  Attempt.parse({ id: task, task, domain: "a", outcome, calls: [], wrote: true, ending: "done", ...more });
const tries = (task: string, passed: number, of: number, more = {}) =>
  Array.from({ length: of }, (_, index) => attempt(task, index < passed ? "pass" : "fail", more));
const call = (tool: string, ok: boolean) => ({ tool, ok });
const finding = (kind: string) => ({ kind, message: kind });

test("gives pass@1, pass@k, pass^k and observed k of k, overall and by domain", () => {
  const attempts = [...tries("always", 4, 4), ...tries("half", 2, 4), ...tries("never", 0, 4, { domain: "b" })];
  const { k, overall, domains } = buildReport(attempts, { prices: {} });
  expect([k, overall]).toMatchObject([
    4,
    { passAt1: 0.5, passAtK: 2 / 3, passPowerK: (1 + 1 / 16) / 3, observedKOfK: 1 / 3 },
  ]);
  expect([domains.a.passAt1, domains.b.passAt1]).toEqual([0.75, 0]);
  expect(buildReport(tries("half", 2, 4), { prices: {}, k: 2 }).overall.passAtK).toBeCloseTo(5 / 6);
});

test("counts system errors in the open, and in no rate", () => {
  const error = attempt("x", "error", { error: { source: "sandbox", message: "down" } });
  const report = buildReport([attempt("x", "pass"), error, ...tries("y", 1, 2)], { prices: {} });
  expect(report.overall).toMatchObject({ errors: 1, passAt1: 0.75, tasksShortOfK: 1, observedKOfK: 0 });
  expect(reportText(report)).toContain("1 × sandbox: down");
});

describe("the published costs", () => {
  const prices = { m: { input: 1, output: 0 } };
  const costing = (dollars: number) => ({
    usage: [
      { role: "agent", model: "m", inputTokens: dollars * 1e6, cachedInputTokens: 0, outputTokens: 0 },
      { role: "user", model: "m", inputTokens: 1e6, cachedInputTokens: 0, outputTokens: 0 },
    ],
  });

  test("$43.49 for 507 attempts at 65.36% is $0.131 a success", () => {
    const passes = Math.round(0.6536 * 507 * 20);
    const attempts = Array.from({ length: 507 * 20 }, (_, index) =>
      attempt(`t${index % 507}`, index < passes ? "pass" : "fail", costing(43.49 / 507)),
    );
    expect(reportText(buildReport(attempts, { prices }))).toMatch(/pass@1 +65.36%.*per success +\$0.131 /s);
  });

  test.each([
    [869.8, 128, "6.80"],
    [1880.77, 241, "7.80"],
  ])("$%d over %i dependable tasks is $%s", (total, dependable, each) => {
    const attempts = Array.from({ length: 507 }, (_, index) =>
      tries(`t${index}`, index < dependable ? 20 : 19, 20, costing(total / 507 / 20)),
    );
    expect(buildReport(attempts.flat(), { prices }).overall.costPerDependableTaskUsd.toFixed(2)).toBe(each);
  });

  test("a model with no price has no cost, rather than a cost of nothing", () => {
    expect(buildReport(tries("x", 1, 1, costing(1)), { prices: {} })).toMatchObject({
      spentUsd: null,
      overall: { costUsd: null },
    });
  });
});

test.each([
  ["tool_usage", { calls: [call("a", false), call("b", true)] }],
  ["wrong_state_update", { calls: [call("a", false), call("a", true)], findings: [finding("wrong_value")] }],
  ["wrong_state_update", { findings: [finding("missing_effect"), finding("extra_effect")] }],
  ["incomplete_resolution", { findings: [finding("missing_effect")] }],
  ["incomplete_resolution", { official: { pass: true }, calls: [call("a", false)] }],
  ["no_state_change", { wrote: false, findings: [finding("missing_effect")] }],
])("signature %s: %j", (signature, facts) => {
  expect(signatureOf(attempt("x", "fail", facts))).toBe(signature);
});

test("a failure is silent if it wrote, its last call was OK and it ended by itself", () => {
  const loud = [{ wrote: false }, { calls: [call("a", false)] }, { ending: "turn-limit" }];
  const report = buildReport(
    [{ calls: [call("a", true)] }, ...loud].map((more) => attempt("x", "fail", more)),
    { prices: {} },
  );
  expect([report.overall.silentShare, report.tools]).toEqual([0.25, [{ tool: "a", calls: 2, failed: 1 }]]);
});

test("lists the attempts on which our judge and the sandbox differ", () => {
  const attempts = ["pass", "fail"].map((verdict) => attempt(verdict, "fail", { verdict, official: { pass: false } }));
  expect(buildReport(attempts, { prices: {} }).disagreements).toEqual(["pass"]);
});

test("a run's text stays text, in XML and in a terminal", () => {
  const message = '</failure>"&\u0000\u001b[2J';
  const attempts = [attempt("x", "fail", { domain: message, findings: [{ kind: "wrong_value", message }] })];
  const report = buildReport(attempts, { prices: {} });
  expect(reportJunit(report, attempts)).toContain(">&#60;/failure&#62;&#34;&#38;\uFFFD\uFFFD[2J</failure>");
  expect(reportText(report)).not.toContain("\u001b");
});

describe("canary report", () => {
  const inferred = (task: number, result: boolean, more = {}) => ({
    uid: `sandbox_consulting_group1.py:test_${task}`,
    messages: [{ T: "ToolResponse", name: "zendesk_update_item", content: "{}" }],
    test_result: {
      result,
      tb: result ? "" : "Found 1 difference(s):\n\n1. Path: tickets[5].status\n   Type: value mismatch\n",
    },
    usage: [{ input_tokens: 1e6, input_tokens_details: { cached_tokens: 5e5 }, output_tokens: 1e5 }],
    metadata: { repetition: 0 },
    ...more,
  });
  const twenty = (result: boolean) => Array.from({ length: 20 }, (_, task) => inferred(task, result));
  const lines = (values) => values.map((value) => JSON.stringify(value)).join("\r\n");
  const crashed = inferred(20, false, {
    is_system_error: true,
    test_result: null,
    metadata: { error: { message: "429" } },
  });
  const cwd = folderWith({
    "good.jsonl": lines(twenty(true)),
    "bad.jsonl": lines([...twenty(false), crashed]),
    "odd.jsonl": '{"uid": 5}',
    "prices.yaml": "m: { input: 2, cachedInput: 1, output: 10 }",
  });

  test("reads the output of tb infer, and exits with 1 on a regression", async () => {
    const flags = ["--baseline", "good.jsonl", "--prices", "prices.yaml", "--format", "json"];
    const { status, stdout } = await writewatch(["canary", "report", "bad.jsonl", ...flags], { cwd });
    expect([status, JSON.parse(stdout)]).toMatchObject([
      1,
      {
        domains: { consulting: { failed: 20, errors: 1, silentShare: 1, findings: { wrong_value: 20 }, costUsd: 50 } },
        errors: [{ message: "429" }],
        regression: { alert: true, tasks: 20 },
      },
    ]);
  });

  test("names a line that is no attempt", async () => {
    const { status, stderr } = await writewatch(["canary", "report", join(cwd, "odd.jsonl")]);
    expect([status, stderr]).toEqual([2, expect.stringContaining("odd.jsonl:1: not an attempt: uid")]);
  });
});
