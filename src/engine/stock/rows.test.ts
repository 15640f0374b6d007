import { describe, expect, test } from "vitest";
import { call, insert, remove, story, update, verdictOf } from "../../../test/support/judging.js";
import { learnedFrom, payout, runOf, suspectedBy, suspicionsOf, times } from "../../../test/support/suspicions.js";
import { addSuspicions } from "./suspicions.js";

const task = {
  id: 4,
  owner_id: 2,
  title: "Old",
  status: "open",
  due_on: null,
  tags: ["a"],
  meta: { size: 1 },
  stock: 10,
};
const edit = (args, set, result = {}) =>
  call("update_task", [update("tasks", task, set)], { args: { id: 4, ...args }, result });
const lost = (more = {}) => ({ ...payout(1), changes: [], ...more });

describe("a value that the row contradicts", () => {
  test("is named with its row, and leaves the verdict as it was", () => {
    const evidence = story([payout(1, { row: { amount: "115.00" } })]);
    const verdict = verdictOf(evidence);
    const { findings, ...rest } = addSuspicions(evidence, verdict);
    expect({ ...rest, findings: [] }).toEqual(verdict);
    expect(findings).toMatchObject([
      {
        rule: "stock.argument-contradicted",
        severity: "warning",
        tool: "createPayout",
        column: "amount",
        expected: 11.5,
      },
    ]);
    expect(findings[0].message).toBe(
      'createPayout was given amount 11.5, but payouts row id=9001 has amount "115.00".',
    );
  });

  test.each([
    ["a camelCase id", payout(1, { row: { account_id: 7 } })],
    ["a column left as it was", edit({ newStatus: "closed" }, { title: "Old" })],
    ["a day off", edit({ dueOn: "2026-05-01" }, { due_on: "2026-05-02" })],
    ["a dropped value", edit({ title: "New" }, { title: null })],
    ["cut text", edit({ title: "A long title" }, { title: "A long" })],
    ["a field of a JSON column", edit({ meta: { size: 3 } }, { meta: { size: 9 } })],
    ["a nested argument", edit({ fields: { status: "closed" } }, { status: "held" })],
    ["an item that nobody asked for", edit({ tags: ["b"] }, { tags: ["b", "c"] })],
  ])("is found in %s", (_, made) => {
    expect(suspectedBy(story([made]))).toEqual(["stock.argument-contradicted"]);
  });

  test("is found in a result", () => {
    const made = edit({}, { status: "held" }, { task: { id: 4, title: "Old", status: "closed" } });
    expect(suspectedBy(story([made]))).toEqual(["stock.result-contradicted"]);
  });

  test.each([
    ["numerics as text, a generated id and a status of the call", payout(1)],
    ["a rounded amount", payout(1, { args: { amount: 11.499 } })],
    ["tidied text", edit({ status: " In Progress" }, { status: "in_progress" })],
    ["appended text", edit({ title: "more" }, { title: "Old\nmore" })],
    ["another spelling of a time", edit({ dueOn: "2026-05-01T12:00:00+02:00" }, { due_on: "2026-05-01 10:00:00+00" })],
    ["a local time", edit({ dueOn: "2026-05-01T12:00" }, { due_on: "2026-05-01 16:00:00+00" })],
    ["a time in words", edit({ dueOn: "tomorrow" }, { due_on: "2026-05-01" })],
    ["a step", edit({ stock: 3 }, { stock: 7 })],
    ["a list added to", edit({ tags: ["b"] }, { tags: ["a", "b"] })],
    ["a list taken from", edit({ tags: ["a"] }, { tags: [] })],
    ["a merged JSON column", edit({ meta: { color: "red" } }, { meta: { size: 1, color: "red" } })],
    ["a condition", edit({ status: "open", newStatus: "closed" }, { status: "closed" })],
    ["a filter", edit({ where: { status: "open" } }, { status: "closed" })],
    ["another record in the result", edit({}, { status: "held" }, { owner: { id: 2, status: "active" } })],
    ["a redacted value", edit({ title: "redacted:12ab" }, { title: "New" })],
    [
      "a parent's id",
      call("add_note", [insert("notes", { id: 1, task_id: 4, text: "x" })], { args: { id: 4, text: "x" } }),
    ],
    ["a name that is no column", edit({ constructor: "x", toString: 1 }, { status: "held" })],
  ])("is not seen in %s", (_, made) => {
    expect(suspicionsOf(story([made]))).toEqual([]);
  });
});

describe("a writing tool that wrote nothing", () => {
  test("is known by its name, or by what it was seen to do", () => {
    expect(suspectedBy(story([lost()]))).toEqual(["stock.nothing-written"]);
    const settle = (made) => ({ ...made, tool: "settle" });
    expect(suspectedBy(story([settle(lost())]))).toEqual([]);
    const learned = learnedFrom([runOf(settle(payout(2)))]);
    expect(suspectedBy(story([settle(lost())]), { learned })).toEqual(["stock.nothing-written"]);
  });

  test("is let off once it is seen to keep its data elsewhere", () => {
    expect(suspectedBy(story([lost()]), { learned: learnedFrom([runOf(lost())]) })).toEqual([]);
  });

  const read = call("get_task", [], { result: task });
  const idle = (args) => call("update_task", [], { args: { taskId: 4, ...args } });
  test.each([
    ["it says so", [lost({ result: { success: false } })]],
    ["it says so in text", [lost({ result: "Error: no such account" })]],
    ["it says so over MCP", [lost({ result: { content: [{ type: "text", text: "Already paid" }] } })]],
    ["it counts no rows", [lost({ result: { rowsAffected: 0 } })]],
    ["it is a trial", [lost({ args: { dryRun: true } })]],
    ["it failed", [lost({ ok: false })]],
    ["it repeats a call that wrote", [payout(1), lost()]],
    ["the row was read to be as asked", [read, idle({ status: "open" })]],
    ["the update left the row as it was", [edit({ status: "open" }, {})]],
  ])("is right where %s", (_, calls) => {
    expect(suspicionsOf(story(calls))).toEqual([]);
  });

  test("is wrong where the row was read to be otherwise", () => {
    expect(suspectedBy(story([read, idle({ status: "closed" })]))).toEqual(["stock.nothing-written"]);
  });

  test.each([
    ["the run is open", { run: { ending: "open" } }],
    ["a call is missing", { run: { missingCalls: ["x"] } }],
    ["capture has a gap", { coverage: { gaps: ["A gap."] } }],
    ["capture is behind", { coverage: { seenThroughMs: 0 } }],
    ["a table is not watched", { coverage: { unwatched: ["payouts"] } }],
    ["its tables may be elsewhere", { coverage: { tables: ["tasks"] } }],
    ["nothing is watched", { coverage: { tables: [] } }],
    ["its writes carry no marker", { edit: ({ calls }) => delete calls[0].marked }],
    ["its result is hidden", { edit: ({ calls }) => Object.assign(calls[0], { hidden: { result: "cut" } }) }],
  ])("is not suspected where %s", (_, options) => {
    expect(suspicionsOf(story([lost()], options))).toEqual([]);
  });
});

describe("a row that the call does not point to", () => {
  const other = { ...task, id: 2, owner_id: 9 };
  const closing = (...rows) =>
    call(
      "close_task",
      rows.map((row) => update("tasks", row, { status: "closed" })),
      { args: { taskId: 4, ownerId: 2 } },
    );

  test("is suspect beside the named row, or in its place", () => {
    expect(suspicionsOf(story([closing(task, other)]))).toMatchObject([
      { rule: "stock.unrelated-row", key: { id: 2 } },
    ]);
    const instead = { ...closing(other), args: { taskId: 4 } };
    expect(suspicionsOf(story([instead]))).toMatchObject([{ rule: "stock.unrelated-row", key: { id: 2 } }]);
  });

  test("in another table is suspect once the tool's tables are known", () => {
    const stray = story([payout(1, { more: [remove("tasks", task)] })]);
    expect(suspectedBy(stray)).toEqual([]);
    expect(suspectedBy(stray, { learned: learnedFrom(times(5, (n) => runOf(payout(n)))) })).toEqual([
      "stock.unrelated-row",
    ]);
  });

  const home = { id: 1, user_id: 7, is_default: true };
  test.each([
    [
      "a default that gives way",
      call(
        "set_default",
        [
          update("places", home, { is_default: false }),
          update("places", { ...home, id: 2, is_default: false }, { is_default: true }),
        ],
        { args: { placeId: 2 } },
      ),
    ],
    [
      "the rows of a named owner",
      call(
        "close_all",
        [update("tasks", task, { status: "closed" }), update("tasks", { ...task, id: 5 }, { status: "closed" })],
        { args: { ownerId: 2 } },
      ),
    ],
    [
      "children",
      call(
        "delete_task",
        [remove("tasks", task), remove("notes", { id: 1, task_id: 4 }), remove("notes", { id: 2, task_id: 4 })],
        { args: { id: 4 } },
      ),
    ],
    [
      "a row named by another unique column",
      call("close_task", [update("tasks", { ...task, slug: "fix-it" }, { status: "closed" })], {
        args: { task: "fix-it" },
      }),
    ],
    [
      "both sides of a move",
      call("move", [update("tasks", task, { stock: 9 }), update("tasks", other, { stock: 11 })], {
        args: { fromTask: 4, toTask: 2 },
      }),
    ],
    [
      "a row named by an id of another sort",
      call("close_task", [update("tasks", { ...task, external_id: 77 }, { status: "closed" })], {
        args: { taskId: 77 },
      }),
    ],
  ])("is not %s", (_, made) => {
    expect(suspicionsOf(story([made]))).toEqual([]);
  });
});

describe("the same effect twice", () => {
  const topUp = (from) =>
    call("top_up", [update("tasks", { ...task, stock: from }, { stock: from + 5 })], { args: { id: 4, units: 5 } });
  const note = (id, more = {}) =>
    call("add_note", [insert("notes", { id, task_id: 4, text: "x" })], { args: { text: "x", ...more } });

  test.each([
    ["two inserts", [note(1), note(2)]],
    ["two inserts under new request keys", [note(1, { idempotencyKey: "a" }), note(2, { idempotencyKey: "b" })]],
    ["two steps", [topUp(10), topUp(15)]],
    ["two rows from one call", [{ ...note(1), changes: [...note(1).changes, ...note(2).changes] }]],
  ])("is seen in %s", (_, calls) => {
    expect(suspectedBy(story(calls))).toEqual(["stock.repeated-effect"]);
  });

  test("is not seen in other arguments, a row made again after its deletion, or an idempotent call that logs", () => {
    const deletion = call("delete_note", [remove("notes", note(1).changes[0].after)], { args: { id: 1 } });
    const close = (before, id) =>
      call("close_task", [update("tasks", before, { status: "closed" }), insert("audit_log", { id, what: "close" })], {
        args: { taskId: 4 },
      });
    expect(suspicionsOf(story([payout(1), payout(2)]))).toEqual([]);
    expect(suspicionsOf(story([note(1), deletion, note(2)]))).toEqual([]);
    expect(suspicionsOf(story([close(task, 1), close({ ...task, status: "closed" }, 2)]))).toEqual([]);
  });

  test("never becomes a habit", () => {
    const learned = learnedFrom(times(10, () => runOf([note(1), note(2)])));
    expect(suspectedBy(story([note(1), note(2)]), { learned })).toEqual(["stock.repeated-effect"]);
  });
});

describe("far more rows than usual", () => {
  const purge = (count, args = { ownerId: 2 }) =>
    call(
      "purge",
      times(count, (id) => remove("tasks", { ...task, id })),
      { args },
    );
  const learned = learnedFrom(times(6, () => runOf(purge(2))));

  test("goes by the tool's record, or by a round number before it has one", () => {
    expect(suspectedBy(story([purge(30)]))).toEqual([]);
    expect(suspectedBy(story([purge(300)]))).toEqual(["stock.too-many-rows"]);
    expect(suspectedBy(story([purge(30)]), { learned })).toEqual(["stock.too-many-rows"]);
    expect(suspectedBy(story([purge(30, { ids: times(30, (id) => id) })]), { learned })).toEqual([]);
  });

  test("is no surprise in a tool that always writes many", () => {
    const bulk = learnedFrom(times(8, (n) => runOf(purge(150 + n))));
    expect(suspectedBy(story([purge(300)]), { learned: bulk })).toEqual([]);
  });

  test("is seen where the rows were only counted", () => {
    const changeCounts = [{ call: "call-1", table: "tasks", op: "delete", rows: 80_000 }];
    const evidence = story([purge(0)], { edit: (all) => Object.assign(all, { changeCounts }) });
    expect(addSuspicions(evidence, { ...verdictOf(evidence), findings: [] }, { learned }).findings).toMatchObject([
      { rule: "stock.too-many-rows", table: "tasks", actual: 80_000 },
    ]);
  });
});

describe("beside written rules", () => {
  const wrong = story([payout(1, { row: { amount: "1.00" } })]);

  test.each([
    ["an ignored column", "tables: { payouts: { ignore: [amount] } }"],
    ["an ignored table", "tables: { payouts: { ignore: true } }"],
    [
      "what a rule has found",
      "contracts: { createPayout: { writes: [{ insert: payouts, expect: { amount: args.amount } }, { update: accounts, mayChange: any }] } }",
    ],
  ])("nothing is said of %s", (_, rules) => {
    expect(suspicionsOf(wrong, { rules })).toEqual([]);
  });

  test("a read-only tool need not write", () => {
    expect(suspicionsOf(story([lost()]), { rules: "readOnly: [createPayout]" })).toEqual([]);
  });

  test.each([["stock.argument-contradicted"], ["stock.*"], ["*"]])("%s turns a check off", (rule) => {
    expect(suspicionsOf(wrong, { off: [rule] })).toEqual([]);
    expect(suspicionsOf(wrong, { off: ["stock.argument", "learned.*"] })).toHaveLength(1);
  });

  test("a long run gives a bounded list", () => {
    expect(suspicionsOf(story(times(30, (n) => payout(n, { row: { amount: "1.00" } }))))).toHaveLength(10);
  });
});
