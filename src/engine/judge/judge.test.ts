import { describe, expect, test } from "vitest";
import { call, gist, insert, rulesOf, story, update, verdictOf } from "../../../test/support/judging.js";
import { judge, MAX_CHANGES } from "./judge.js";

const refund = insert("refunds", { id: 1, order_id: 7, amount: "5.00" });
const POLICY = `
policies:
  - for: refunds
    checks: [{ id: small, require: after.amount < 10 }]
  - checks: [{ id: refunded, require: size(inserted("refunds")) > 0 }]`;
const unmarked = (evidence) => {
  for (const each of evidence.calls) each.marked = false;
};

describe("built-in rules", () => {
  test("alone give unchecked, and list the call that wrote", () => {
    expect(verdictOf(story([call("read"), call("refund", [refund])]))).toMatchObject({
      verdict: "unchecked",
      uncheckedCalls: ["call-2"],
    });
  });

  test("a write by a failed call fails, and is not silent when that call was the last", () => {
    const verdict = verdictOf(story([call("refund", [refund], { ok: false })]));
    expect(verdict).toMatchObject({
      verdict: "fail",
      silent: false,
      findings: [{ rule: "builtin.write-by-failed-call" }],
    });
  });

  test("a write by a tool that its span or the rules call read-only fails silently", () => {
    const failure = {
      verdict: "fail",
      silent: true,
      findings: [{ rule: "builtin.write-by-read-only-tool", tool: "get" }],
    };
    const edit = (evidence) => Object.assign(evidence.calls[0], { readOnly: true });
    expect(verdictOf(story([call("get", [refund])], { edit }))).toMatchObject(failure);
    expect(verdictOf(story([call("get", [refund])]), "readOnly: get")).toMatchObject(failure);
  });

  test("a truncate fails", () => {
    const truncate = { table: "refunds", op: "truncate", key: {}, before: null, after: null };
    expect(gist(verdictOf(story([call("clear", [truncate])])))).toEqual(["fail", "extra_effect"]);
  });

  test("a write with no call warns, and never passes", () => {
    const edit = (evidence) => Object.assign(evidence.changes[0], { call: null });
    const verdict = verdictOf(story([call("refund", [refund])], { edit }), POLICY);
    expect(verdict).toMatchObject({ verdict: "inconclusive", findings: [{ severity: "warning" }] });
  });
});

describe("the verdict", () => {
  const right = (options?) => story([call("refund", [refund])], options);

  test("is a pass only if some rule looked at every write", () => {
    expect(verdictOf(right(), POLICY).verdict).toBe("pass");
    const more = story([call("refund", [refund]), call("note", [insert("notes", { id: 1 })])]);
    expect(verdictOf(more, POLICY)).toMatchObject({ verdict: "unchecked", uncheckedCalls: ["call-2"] });
  });

  test("fails a run that claims success with no call at all", () => {
    expect(gist(verdictOf(story([]), POLICY))).toEqual(["fail", "missing_effect"]);
  });

  test("is pending while the run is open, whatever the policies say", () => {
    expect(gist(verdictOf(story([], { run: { ending: "open" } }), POLICY))).toEqual(["pending"]);
  });

  test.each([
    ["a gap", { coverage: { gaps: ["The slot was lost."] } }],
    ["a missing call", { run: { missingCalls: ["abc"] } }],
    ["no source", { coverage: { tables: [] } }],
    ["an unwatched table", { coverage: { tables: ["orders"] } }],
    ["a tool never seen with a marker", { edit: unmarked }],
  ])("with %s, absence is inconclusive for policies, contracts and expectations", (_, options) => {
    const empty = (expectation?) => story([call("refund")], { ...options, expectation });
    expect(gist(verdictOf(empty(), POLICY))).toEqual(["inconclusive"]);
    expect(gist(verdictOf(empty(), "contracts: { refund: { writes: [{ insert: refunds }] } }"))).toEqual([
      "inconclusive",
    ]);
    expect(gist(verdictOf(empty({ changes: [refund] })))).toEqual(["inconclusive"]);
  });

  test("counts absence for a tool that has been seen with a marker", () => {
    const evidence = story([call("refund")], { edit: unmarked, coverage: { markedTools: ["refund"] } });
    expect(verdictOf(evidence, POLICY).verdict).toBe("fail");
  });

  test("does not pass a right run that has a gap", () => {
    expect(verdictOf(right({ coverage: { gaps: ["The slot was lost."] } }), POLICY).verdict).toBe("inconclusive");
  });

  test("notes an assumed end and the limit of snapshots", () => {
    const edit = (evidence) => Object.assign(evidence.calls[0], { marked: false, snapshots: ["refunds"] });
    const { verdict, notes } = verdictOf(right({ run: { ending: "assumed" }, coverage: { tables: [] }, edit }), POLICY);
    expect([verdict, ...notes]).toEqual([
      "pass",
      expect.stringContaining("assumed"),
      expect.stringContaining("stray writes"),
    ]);
  });

  test("is inconclusive for a run that is too large", () => {
    const evidence = right();
    evidence.changes = Array(MAX_CHANGES + 1).fill(evidence.changes[0]);
    expect(verdictOf(evidence, POLICY)).toMatchObject({
      verdict: "inconclusive",
      reasons: [expect.stringContaining("too large")],
    });
  });

  test("takes now from the evidence", () => {
    const rules = "policies: [{ checks: [{ id: then, require: today == '2001-09-09' }] }]";
    expect(verdictOf(story([], { run: { startMs: 1e12, endMs: 1e12 } }), rules).verdict).toBe("pass");
  });

  test("is not swayed by a warning, or by a shadow rule that fails or breaks", () => {
    const extra = (label, condition) => `${POLICY}\n  - { ${label}, checks: [{ id: extra, require: ${condition} }] }`;
    expect(gist(verdictOf(right(), extra("severity: warning", "false")))).toEqual(["pass", "missing_effect"]);
    expect(gist(verdictOf(right(), extra("shadow: true", "false")))).toEqual(["pass", "missing_effect (shadow)"]);
    expect(verdictOf(right(), extra("shadow: true", "1 / 0 > 1"))).toMatchObject({
      verdict: "pass",
      brokenRules: [{ rule: "extra" }],
    });
    expect(verdictOf(right(), `shadow: true${POLICY}`).verdict).toBe("unchecked");
  });

  test("follows a file's agents", () => {
    expect(verdictOf(story([]), `agents: [billing]${POLICY}`).verdict).toBe("unchecked");
    expect(verdictOf(story([]), `agents: [billing, support]${POLICY}`).verdict).toBe("fail");
  });
});

describe("lookups", () => {
  const CHAIN = `
policies:
  - for: refunds
    let:
      order: { one: orders, where: { id: after.order_id }, at: start }
      customer: { one: customers, where: { id: order.customer_id } }
      unused: { all: unused, where: {} }
    checks:
      - { id: limit, expect: { amount: { atMost: customer.limit } }, message: "Over the limit of \${customer.name}" }`;
  const rows = { orders: [{ id: 7, customer_id: 3 }], customers: [{ id: 3, name: "A", limit: "4.99" }] };

  test("that one round can reach are all asked for, and unused ones never", () => {
    const evidence = story([call("refund", [refund, insert("refunds", { id: 2, order_id: 8 })])]);
    const { verdict, needs } = judge(evidence, rulesOf(CHAIN));
    expect(needs).toEqual([7, 8].map((id) => ({ table: "orders", where: { id: [id] }, at: "start" })));
    expect(verdict.verdict).toBe("inconclusive");
    expect(rulesOf(CHAIN).lookupTables).toEqual(["customers", "orders", "unused"]);
  });

  test("chain, and the finding names call, row, column and values", () => {
    expect(verdictOf(story([call("refund", [refund])]), CHAIN, rows).findings).toEqual([
      {
        ...{ kind: "wrong_value", rule: "limit", severity: "error", call: "call-1", tool: "refund" },
        ...{ table: "refunds", key: { id: 1 }, column: "amount", expected: { atMost: "4.99" }, actual: "5.00" },
        message: 'Over the limit of A (refunds row id=1 has amount "5.00", and should have at most "4.99").',
      },
    ]);
  });

  test("at the start do not see the run's own change", () => {
    const moved = story([call("refund", [update("orders", rows.orders[0], { customer_id: 4 }), refund])]);
    expect(verdictOf(moved, CHAIN, rows).findings[0].expected).toEqual({ atMost: "4.99" });
  });

  test.each([
    ["fail", { error: "the journal has expired" }, "journal has expired"],
    ["find two rows for one", { rows: [{ id: 7 }, { id: 7 }] }, "2 match"],
    ["lack a column", { rows: [{ id: 7 }] }, 'no column "customer_id"'],
    ["would search by a redacted value", { rows: [{ id: 7, customer_id: "redacted:ab" }] }, "redacted"],
  ])("that %s give a reason", (_, answer, reason) => {
    const edit = (evidence) => evidence.lookups.push({ table: "orders", where: { id: [7] }, at: "start", ...answer });
    const verdict = verdictOf(story([call("refund", [refund])], { edit }), CHAIN);
    expect(verdict).toMatchObject({
      verdict: "inconclusive",
      findings: [],
      brokenRules: [],
      reasons: [expect.stringContaining(reason)],
    });
  });
});
