import { describe, expect, test } from "vitest";
import { call, insert, update, verdictOf } from "../../../test/support/judging.js";
import { learnedFrom, payout, runOf, suspectedBy, times } from "../../../test/support/suspicions.js";
import { addSuspicions } from "../stock/suspicions.js";
import { Learner } from "./learner.js";

const RULE = "learned.createPayout";
const traffic = (count, make = payout, run = {}) => times(count, (n) => runOf(make(n), run));
const held = (n) => payout(n, { row: { status: "held" } });
const logged = (n) => payout(n, { more: [insert("audit_log", { id: n, account_id: 100 + n })] });
const FAULTS = {
  "a wrong amount": (n) => payout(n, { row: { amount: "1.00" } }),
  "a lost write": (n) => ({ ...payout(n), changes: [] }),
  "a balance moved twice": (n) => payout(n, { paidOut: 26 + 2 * n }),
  "half of the writes": (n) => ({ ...payout(n), changes: payout(n).changes.slice(0, 1) }),
  "a stray row": (n) => payout(n, { more: [update("tasks", { id: 1, status: "open" }, { status: `s${n}` })] }),
};

describe("the learner", () => {
  test("says how far it has come, and holds nobody to a contract until then", () => {
    const learned = learnedFrom(traffic(12));
    expect(learned.tools).toMatchObject([{ tool: "createPayout", state: "learning", callsSeen: 12, callsNeeded: 30 }]);
    expect(suspectedBy(runOf(held(99)), { learned })).toEqual([]);
  });

  test("a column that always began at zero may be set or added to, and nothing else", () => {
    const stay = (n, from, to) =>
      call("setStay", [update("stays", { id: n, total: from }, { total: to })], { args: { id: n, nights: n + 1 } });
    const learned = learnedFrom(traffic(30, (n) => stay(n, 0, n + 1)));
    const suspected = (from, to) => suspectedBy(runOf(stay(99, from, to)), { learned });
    expect([suspected(5, 100), suspected(5, 105), suspected(5, 7)]).toEqual([[], [], ["learned.setStay"]]);
  });

  test("learns a contract that warns, and has no say in the verdict", () => {
    const learned = learnedFrom(traffic(30));
    expect(learned.tools).toMatchObject([{ state: "learned", rule: RULE }]);
    expect(suspectedBy(runOf(payout(99)), { learned })).toEqual([]);
    const evidence = runOf(held(99));
    expect(addSuspicions(evidence, verdictOf(evidence), { learned })).toMatchObject({
      verdict: "unchecked",
      uncheckedCalls: ["call-1"],
      findings: [{ rule: RULE, severity: "warning", column: "status", actual: "held" }],
    });
    expect(suspectedBy(evidence, { learned, off: [RULE] })).toEqual([]);
  });

  test("gives a rule file that passes right runs and fails wrong ones", () => {
    const [{ yaml }] = learnedFrom(traffic(30)).tools;
    expect(verdictOf(runOf(payout(99)), yaml).verdict).toBe("pass");
    for (const fault of Object.values(FAULTS)) expect(verdictOf(runOf(fault(99)), yaml).verdict).toBe("fail");
  });

  test("keeps its version while only the counts move, and holds no caller's values", () => {
    const make = (n) => payout(n, { args: { note: "private" }, row: { note: "private", owner_id: "U-42" } });
    const [early, late] = [40, 80].map((count) => learnedFrom(traffic(count, make)));
    expect(late.version).toBe(early.version);
    expect(learnedFrom(traffic(40, held)).version).not.toBe(early.version);
    expect(JSON.stringify(late)).not.toMatch(/private|U-42/);
  });

  const withBug = (fault, tenths) => learnedFrom(traffic(120, (n) => ((n * 7) % 10 < tenths ? fault(n) : payout(n))));
  test.each([...Object.keys(FAULTS).map((name) => [name, 3]), ["a wrong amount", 7], ["a lost write", 7]])(
    "does not take %s in %i calls of 10 for the rule",
    (name, tenths) => {
      const learned = withBug(FAULTS[name], tenths);
      expect(suspectedBy(runOf(payout(500)), { learned })).toEqual([]);
      expect(suspectedBy(runOf(FAULTS[name](500)), { learned })).toContain(RULE);
    },
  );

  test("takes what a tool always does for its way, and holds it to that", () => {
    const inCents = (n) => payout(n, { row: { amount: (10.5 + n) * 100 } });
    const learned = learnedFrom(traffic(40, inCents));
    expect(suspectedBy(runOf(inCents(99)), { learned })).toEqual([]);
    expect(suspectedBy(runOf(payout(99)), { learned })).toEqual([RULE]);
  });

  test("takes an argument that is never stored for a habit, though the row often holds it already", () => {
    const row = { id: 4, title: "Old", status: "open" };
    const edit = (n) =>
      call("edit_task", [update("tasks", row, { title: `T${n}` })], {
        args: { id: 4, title: `T${n}`, status: n % 3 ? "held" : "open" },
      });
    const learned = learnedFrom(traffic(30, edit));
    expect(learned.tools).toMatchObject([{ state: "learned" }]);
    expect(suspectedBy(runOf(edit(100)), { learned })).toEqual([]);
  });

  test("learns when a write is made, and that a call may own up to a failure", () => {
    const make = (n) => {
      if (n % 7 === 0) return { ...payout(n), changes: [], result: { error: "limit" } };
      return n % 4 === 0 ? { ...logged(n), args: { ...payout(n).args, notify: true } } : payout(n);
    };
    const learned = learnedFrom(traffic(60, make));
    for (const n of [700, 704, 705]) expect(suspectedBy(runOf(make(n)), { learned })).toEqual([]);
    expect(suspectedBy(runOf(logged(705)), { learned })).toEqual([RULE]);
    expect(verdictOf(runOf(make(700)), learned.tools[0].yaml).verdict).toBe("pass");
  });

  test("lets an update take an argument that it has not met", () => {
    const row = { id: 4, title: "Old", due_on: null, updated_at: "2026-01-01" };
    const edit = (args, set) => call("edit_task", [update("tasks", row, set)], { args: { id: 4, ...args } });
    const learned = learnedFrom(traffic(30, (n) => edit({ title: `T${n}` }, { title: `T${n}` })));
    expect(suspectedBy(runOf(edit({ dueOn: "2026-05-01" }, { due_on: "2026-05-01" })), { learned })).toEqual([]);
    expect(suspectedBy(runOf(edit({ title: "T" }, { title: "T", due_on: "2026-05-01" })), { learned })).toEqual([
      "learned.edit_task",
    ]);
  });

  test.each([["another state", held], ["another table", logged], ...Object.entries(FAULTS)])(
    "accepts the like of a false alarm: %s",
    (name, make) => {
      const learner = new Learner();
      expect(suspectedBy(runOf(make(98)), { learned: learnedFrom(traffic(60), learner) })).not.toEqual([]);
      learner.add(runOf(make(98)), { falseAlarm: true });
      const learned = learnedFrom(traffic(name === "another state" ? 320 : 20), learner);
      expect(suspectedBy(runOf(make(99)), { learned })).toEqual([]);
      const other = name === "a wrong amount" ? held : FAULTS["a wrong amount"];
      expect(suspectedBy(runOf(other(99)), { learned })).toContain(RULE);
    },
  );

  test.each([
    ["a new version", "2", 3],
    ["the same version", "1", 10],
  ])("notices a tool that changed under %s, and learns it again", (_, agentVersion, calls) => {
    const learner = new Learner();
    const feed = (count) => learnedFrom(traffic(count, logged, { agentVersion }), learner);
    learnedFrom(traffic(50, payout, { agentVersion: "1" }), learner);
    expect(suspectedBy(runOf(logged(99)), { learned: feed(calls - 1) })).toEqual([RULE]);
    const changed = feed(1);
    expect(changed.tools).toMatchObject([
      { state: "changed", callsSeen: calls, change: expect.stringContaining("audit_log") },
    ]);
    expect(suspectedBy(runOf(logged(99)), { learned: changed })).toEqual([]);
    const learned = feed(30);
    expect(learned.tools).toMatchObject([{ state: "learned" }]);
    expect(suspectedBy(runOf(payout(99)), { learned })).toEqual([RULE]);
  });

  test("keeps a contract through a deploy that leaves the tool alone", () => {
    const learned = learnedFrom([
      ...traffic(30, payout, { agentVersion: "1" }),
      ...traffic(5, payout, { agentVersion: "2" }),
    ]);
    expect(learned.tools).toMatchObject([{ state: "learned", callsSeen: 35 }]);
  });

  test.each(["a wrong amount", "a lost write"])("does not learn %s from a deploy that brings it", (name) => {
    const learned = learnedFrom([...traffic(30), ...traffic(350, FAULTS[name], { agentVersion: "2" })]);
    expect(suspectedBy(runOf(FAULTS[name](999)), { learned })).not.toEqual([]);
    expect(learned.tools).toMatchObject([{ state: "learned" }]);
  });

  test("reads runs that come newest first back to the last change", () => {
    const learned = learnedFrom([...traffic(40, logged), ...traffic(100)], new Learner(undefined, "newest-first"));
    expect(suspectedBy(runOf(logged(99)), { learned })).toEqual([]);
    expect(suspectedBy(runOf(payout(99)), { learned })).toEqual([RULE]);
  });

  test("learns nothing from calls whose writes may be unseen", () => {
    const runs = traffic(40);
    for (const { coverage } of runs) coverage.gaps.push("A gap.");
    expect(learnedFrom(runs).tools).toEqual([]);
  });

  test.each(["my table", "$".concat("{table}")])("takes any name for a tool, a column, an argument or %s", (table) => {
    const odd = (n, stored = n) =>
      call("a tool: #1", [insert(table, { id: n, "a.b": stored, in: "x: y" })], {
        args: { "a.b": n, in: "x: y", package: n },
      });
    const learned = learnedFrom(traffic(40, odd));
    expect(suspectedBy(runOf(odd(99)), { learned })).toEqual([]);
    expect(suspectedBy(runOf(odd(99, 5)), { learned })).not.toEqual([]);
  });
});
