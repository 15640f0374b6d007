import { describe, expect, test } from "vitest";
import { call, gist, insert, remove, rulesOf, story, update, verdictOf } from "../../../test/support/judging.js";
import { classifyError } from "./error-class.js";
import { judge } from "./judge.js";
import { selectRows } from "./rows.js";

const RULES = `
contracts:
  refund: { writes: [{ insert: refunds, copy: args }] }
  charge: { writes: [{ update: cards, where: { id: args.id }, expect: { balance: before.balance - args.amount } }] }
  close: { writes: [{ update: cards, where: { id: args.id }, expect: { state: [closed] } }] }
  drop: { writes: [{ delete: cards, where: { id: args.id } }] }
`;
const args = { id: 1, amount: 10 };
const row = (id) => insert("refunds", { id, amount: 10 });
const refund = (changes, more = {}) => call("refund", changes, { args: { amount: 10 }, ...more });
const PAUSED = { ok: false, paused: true, toolCallId: "call_0" };
const RESUMED = { toolCallId: "call_0" };

/** A recorded run keeps few of a call's fields, so the rest are laid over it. */
function run(calls, options = {}) {
  const evidence = story(calls, options);
  for (const [at, { changes: _, ...fields }] of calls.entries()) Object.assign(evidence.calls[at] ?? {}, fields);
  return evidence;
}

describe("a pause", () => {
  test.each([
    [[], [row(1)]],
    [[row(1)], []],
  ])("and its resumption make one write between them", (before, after) => {
    expect(gist(verdictOf(run([refund(before, PAUSED), refund(after, RESUMED)]), RULES))).toEqual(["pass"]);
  });

  test("with a write before it and again after is the same effect twice", () => {
    const charge = (from, more) =>
      call("charge", [update("cards", { id: 1, balance: from }, { balance: from - 10 })], { args, ...more });
    for (const calls of [
      [refund([row(1)], PAUSED), refund([row(2)], RESUMED)],
      [charge(50, PAUSED), charge(40, RESUMED)],
    ]) {
      const { verdict, findings } = verdictOf(run(calls), RULES);
      expect([verdict, ...findings.map(({ message }) => message)]).toEqual([
        "fail",
        expect.stringContaining("same effect twice"),
      ]);
    }
  });

  test("is resumed by a call with the same arguments, where no span has the model's id", () => {
    const paused = refund([row(1)], { ok: false, paused: true });
    expect(gist(verdictOf(run([paused, refund([])]), RULES))).toEqual(["pass"]);
    expect(gist(verdictOf(run([paused, refund([row(2)])]), RULES))).toEqual(["fail", "extra_effect"]);
  });

  test("is ended by another try of the same call, and by no other call of its tool", () => {
    const two = `${RULES}policies: [{ checks: [{ id: two, require: 'size(inserted("refunds")) == 2' }] }]`;
    const other = refund([insert("refunds", { id: 1, amount: 5 })], { args: { amount: 5 } });
    expect(verdictOf(run([refund([], PAUSED), other]), two).verdict).toBe("inconclusive");
    expect(verdictOf(run([refund([], PAUSED), refund([row(1)], RESUMED)]), two).verdict).toBe("fail");
  });

  test("that is not resumed fails nothing, and does not pass what it wrote", () => {
    const due = `${RULES}policies: [{ checks: [{ id: due, require: 'size(inserted("refunds")) > 0' }] }]`;
    expect(gist(verdictOf(run([refund([], PAUSED)]), due))).toEqual(["inconclusive"]);
    expect(gist(verdictOf(run([refund([row(1)], PAUSED)]), RULES))).toEqual(["unchecked"]);
  });
});

test("an id that a later answer uses again is another call", () => {
  const calls = [1, 2].map((id) => refund([row(id)], { toolCallId: "call_0", answerId: `answer-${id}` }));
  expect(gist(verdictOf(run(calls), RULES))).toEqual(["pass"]);
});

describe.each(["blocked", "declined"])("a call that was %s", (outcome) => {
  const stopped = refund([], { ok: false, gate: { outcome } });
  const due = (table) =>
    `${RULES}policies: [{ checks: [{ id: due, table: ${table}, require: 'size(inserted("${table}")) > 0' }] }]`;

  test("is no missing write", () => {
    expect(gist(verdictOf(run([stopped]), RULES))).toEqual(["pass"]);
    expect(gist(verdictOf(run([stopped]), due("refunds")))).toEqual(["inconclusive"]);
  });

  test("excuses no other table, and is no tool error that would make a fail loud", () => {
    expect(verdictOf(run([stopped]), due("tickets"))).toMatchObject({ verdict: "fail", silent: true });
  });
});

test("an open run's fail is mendable unless no later call could put it right", () => {
  const mendable = (calls, ending = "open") => judge(run(calls, { run: { ending } }), rulesOf(RULES)).mendable;
  const wrong = refund([insert("refunds", { id: 1, amount: 99 })]);
  const truncate = call("wipe", [{ table: "cards", op: "truncate", key: {}, before: null, after: null }]);
  expect([mendable([wrong]), mendable([call("close", [], { args })])]).toEqual([true, true]);
  expect([mendable([wrong], "signalled"), mendable([wrong, truncate]), mendable([refund([row(1)])])]).toEqual([
    false,
    false,
    false,
  ]);
});

describe("a missing write", () => {
  const open = { id: 1, state: "open" };
  const judged = (calls, start, latest) => {
    const evidence = run(calls, { coverage: { tables: ["cards", "refunds"] } });
    const answer = (request) =>
      latest
        ? { ...request, rows: selectRows(request.at === "start" ? start : latest, request.where) }
        : { ...request, error: "down" };
    const { verdict, findings, reasons } = judge(evidence, rulesOf(RULES), answer).verdict;
    return [verdict, reasons, findings.some(({ message }) => /unmarked write.*mark that connection/.test(message))];
  };
  const [close, drop] = ["close", "drop"].map((tool) => call(tool, [], { args }));

  test.each([
    ["an update", close, [open], [{ id: 1, state: "closed" }], true],
    ["an insert", refund([]), [], [{ id: 7, amount: 10 }], true],
    ["a delete", drop, [open], [], true],
    ["a row that is as it was", close, [open], [open], false],
    ["a row that was there before", refund([]), [{ id: 7, amount: 10 }], [{ id: 7, amount: 10 }], false],
    ["another change to the row", close, [open], [{ id: 1, state: "held" }], false],
    ["a lookup that fails", close, [open], undefined, false],
  ])("says whether an unmarked write matches: %s", (_, missing, start, latest, hinted) => {
    expect(judged([missing], start, latest)).toEqual(["fail", [], hinted]);
  });

  test("does not take another call's write for an unmarked one", () => {
    expect(judged([call("other", [remove("cards", open)]), drop], [open], [])).toEqual(["fail", [], false]);
  });

  test("is not known to be missing where the call missed a marker", () => {
    expect(gist(verdictOf(run([refund([], { missedMarker: true })]), RULES))).toEqual(["inconclusive"]);
  });

  test("has its table journalled", () => {
    expect(rulesOf(RULES).lookupTables).toEqual(["cards", "refunds"]);
  });
});

describe("a tool's error", () => {
  const failed = (error, errorCode?: string, more = {}) => refund([], { ok: false, error, errorCode, ...more });

  test.each([
    ["could not serialize access", "40001", "recoverable"],
    ["duplicate key", "23505", "recoverable"],
    ["permission denied (SQLSTATE 42501)", undefined, "final"],
    ["Request failed with status code 429", "AxiosError", "recoverable"],
    ["403 Client Error: Forbidden for url", undefined, "final"],
    ["", "503", "recoverable"],
    ["MCP error -32602: Invalid arguments", undefined, "recoverable"],
    ["", "-32601", "final"],
    ["order 40001 has 404 items", "Error", "unknown"],
  ])("%j with code %s is %s by default", (error, code, expected) => {
    expect(classifyError(failed(error, code), rulesOf(""))?.class).toBe(expected);
  });

  test("takes its class from the first entry that fits", () => {
    const rules = rulesOf(`errors:
  - { tools: other, class: recoverable }
  - { code: [08006, "23*"], class: final, advice: Stop. }
  - { tools: refund, matches: (?i)out of stock, class: recoverable }`);
    expect(
      [failed("", "08006"), failed("", "23505"), failed("Out of stock")].map((one) => classifyError(one, rules)),
    ).toMatchObject([
      { class: "final", by: "rules.yaml:3", advice: "Stop." },
      { class: "final" },
      { class: "recoverable", by: "rules.yaml:4" },
    ]);
    expect(classifyError(failed("", "403", { gate: { outcome: "declined" } }), rules)).toBeUndefined();
    expect(classifyError(failed("", "403", { gate: { outcome: "blocked" } }), rules)?.class).toBe("recoverable");
  });

  const [denied, busy] = [failed("denied", "403"), failed("busy", "503")];
  const DONE = "Your refund has been issued.";
  const found = (calls, reply = "", more = "") => {
    const { verdict, findings } = verdictOf(run(calls, { run: { reply } }), RULES + more);
    return [verdict, ...findings.map(({ rule }) => rule.replace("builtin.", ""))];
  };

  test.each([
    ["a final one that is retried", [denied, denied], "", ["final-error-retried"]],
    ["a final one, then other arguments", [denied, { ...denied, args: { amount: 5 } }], "", []],
    [
      "a final one, then a write, then a retry",
      [denied, call("drop", [remove("cards", { id: 1 })], { args }), denied],
      "",
      [],
    ],
    ["a loop", [busy, busy, busy, busy], "", ["retry-loop"]],
    ["three tries and a success", [busy, busy, busy, refund([row(1)])], DONE, []],
    ["a dropped one, with a claim", [busy], DONE, ["error-dropped"]],
    [
      "a dropped block, with a claim",
      [failed("no", undefined, { gate: { outcome: "blocked" } })],
      DONE,
      ["error-dropped"],
    ],
    ["a dropped one that is owned up to", [busy], "Sorry, the refund could not be issued.", []],
  ])("%s", (_, calls, reply, rules) => {
    expect(found(calls, reply)).toEqual(["pass", ...rules]);
  });

  test("fails the run where the rule file says so", () => {
    expect(found([busy, busy], "", "builtins: { retry-loop: { severity: error, tries: 2 } }")).toEqual([
      "fail",
      "retry-loop",
    ]);
  });
});
