import { describe, expect, test } from "vitest";
import { call, gist, insert, remove, story, update, verdictOf } from "../../../test/support/judging.js";

const RULES = `
tables:
  orders: { ignore: [updated_at], unordered: [tags] }
  audit: { ignore: true }
contracts:
  refund:
    writes:
      - { insert: refunds, copy: args }
    onError:
      - insert: attempts
  later:
    within: 30s
    writes: [{ insert: refunds }]
  edit:
    writes:
      - { update: "\${args.table}", where: { id: args.id }, copy: given(args.item), allowNoop: true }
  take:
    writes:
      - { update: orders, where: { id: 7 }, expect: { stock: before.stock - args.count } }
  api:
    cases:
      - when: args.action == "drop"
        writes: [{ delete: orders, forEach: args.ids, as: id, where: { id: id } }]
      - when: args.action == "save"
        writes: [{ upsert: orders, many: true, mayChange: any }]
      - { when: args.action == "other", unchecked: true }
  read:
    let:
      order: { one: orders, where: { id: 7 }, at: call }
    checks:
      - { id: true-status, expect: { status: order.status } }`;

const order = { id: 7, status: "new", stock: 5, tags: ["a", "b"], updated_at: 1 };
const row = (id = 1, amount = "5.00") => insert("refunds", { id, amount });
const refund = (changes, more = {}) => call("refund", changes, { args: { amount: 5, note: "no column" }, ...more });
const edit = (item, changes = []) => call("edit", changes, { args: { table: "orders", id: "7", item } });
const judged = (calls, options?) => gist(verdictOf(story(calls, options), RULES, { orders: [order] }));

describe("a contract", () => {
  test("passes the promised write, beside ignored tables and columns", () => {
    const touched = update("orders", order, { updated_at: 2, tags: ["b", "a"] });
    expect(judged([refund([row(), insert("audit", { id: 1 }), touched])])).toEqual(["pass"]);
  });

  test("catches a lost, an altered, a stray and a doubled write", () => {
    expect(judged([refund([])])).toEqual(["fail", "missing_effect"]);
    expect(judged([refund([row(1, "50.00")])])).toEqual(["fail", "wrong_value amount"]);
    expect(judged([refund([row(), update("orders", order, { status: "x" })])])).toEqual([
      "fail",
      "extra_effect status",
    ]);
    expect(judged([refund([row(), row(2)])])).toEqual(["fail", "extra_effect"]);
  });

  test("forbids other columns of an updated row", () => {
    expect(
      judged([edit({ status: "paid", stock: null }, [update("orders", order, { status: "paid", stock: 0 })])]),
    ).toEqual(["fail", "wrong_value stock"]);
  });

  test("allows a no-op only if the row was already as promised", () => {
    expect(judged([edit({ status: "new" })])).toEqual(["pass"]);
    expect(judged([edit({ status: "paid" })])).toEqual(["fail", "missing_effect"]);
  });

  test("branches on an argument", () => {
    const api = (args, changes) => judged([call("api", changes, { args })]);
    expect(api({ action: "drop", ids: [7] }, [remove("orders", order)])).toEqual(["pass"]);
    expect(api({ action: "drop", ids: [7, 8] }, [remove("orders", order)])).toEqual(["fail", "missing_effect"]);
    expect(api({ action: "save" }, [update("orders", order, { stock: 1 }), insert("orders", { id: 8 })])).toEqual([
      "pass",
    ]);
    expect(api({ action: "list" }, [remove("orders", order)])).toEqual(["fail", "extra_effect"]);
    expect(api({ action: "other" }, [remove("orders", order)])).toEqual(["unchecked"]);
  });

  test("holds a read to the database as the run had left it", () => {
    const read = (status) => call("read", [], { result: { status } });
    const pay = edit({ status: "paid" }, [update("orders", order, { status: "paid" })]);
    expect(judged([read("new"), pay, read("paid")])).toEqual(["pass"]);
    expect(judged([read("paid"), pay])).toEqual(["fail", "wrong_value status"]);
  });

  test("says what a failed call may write", () => {
    expect(judged([refund([insert("attempts", { id: 1 })], { ok: false })])).toEqual(["pass"]);
    expect(judged([refund([row()], { ok: false })])).toEqual(["fail", "extra_effect"]);
  });

  test("counts one effect for a retry under the same call id", () => {
    const retried = { edit: (evidence) => evidence.calls.map((each) => Object.assign(each, { toolCallId: "c1" })) };
    expect(judged([refund([row()]), refund([])], retried)).toEqual(["pass"]);
    expect(judged([refund([row()]), refund([row(2)])], retried)).toEqual(["fail", "extra_effect"]);
    expect(judged([refund([row()]), refund([row(2, "6")], { args: { amount: 6 } })], retried)).toEqual(["pass"]);
  });

  test("says why it cannot judge hidden arguments, and blames no write", () => {
    const hide = (evidence) =>
      Object.assign(evidence.calls[0], { args: undefined, hidden: { args: "cut by a limit" } });
    const verdict = verdictOf(story([edit({}, [update("orders", order, { status: "paid" })])], { edit: hide }), RULES);
    expect(verdict).toMatchObject({
      verdict: "inconclusive",
      findings: [],
      reasons: [expect.stringContaining("cut by a limit")],
    });
  });
});

describe("a wrong write", () => {
  test("that a later call puts right is recorded, and does not fail the run", () => {
    const wrong = update("orders", order, { status: "lost" });
    const again = (before) => edit({ status: "paid" }, [update("orders", before, { status: "paid" })]);
    expect(judged([edit({ status: "paid" }, [wrong]), again(wrong.after)])).toEqual([
      "pass",
      "wrong_value status (mended)",
    ]);
    expect(judged([edit({ status: "sent" }), again(order)])).toEqual(["pass", "missing_effect (mended)"]);
  });

  test("that is just what a later call wanted is put right with no write", () => {
    const early = edit({ status: "paid" }, [update("orders", order, { status: "sent" })]);
    expect(judged([early, edit({ status: "sent" })])).toEqual(["pass", "wrong_value status (mended)"]);
    expect(judged([early, edit({ stock: 5 })])).toEqual(["fail", "wrong_value status"]);
  });

  test("to a counter is not put right by the next step", () => {
    const take = (from, to) =>
      call("take", [update("orders", { ...order, stock: from }, { stock: to })], { args: { count: 1 } });
    expect(judged([take(5, 3), take(3, 2)])).toEqual(["fail", "wrong_value stock"]);
  });

  test("that is lost is not put right by another row like it", () => {
    expect(judged([refund([]), refund([row()])])).toEqual(["fail", "missing_effect"]);
  });
});

describe("time", () => {
  const at = (seenThroughMs, calls, ending = "signalled") =>
    verdictOf(story(calls, { coverage: { seenThroughMs }, run: { ending } }), RULES);

  test("absence counts only once the window has closed and been seen", () => {
    expect(at(30_000, [call("later")])).toMatchObject({ verdict: "pending", findings: [], recheckAtMs: 30_001 });
    expect(gist(at(30_001, [call("later")]))).toEqual(["fail", "missing_effect"]);
  });

  test("a forbidden write fails inside the window", () => {
    expect(gist(at(5, [call("later", [insert("notes", { id: 1 })])]))).toEqual(["fail", "extra_effect"]);
  });

  test("an open run fails as soon as capture has passed the call", () => {
    expect(gist(at(0, [refund([])], "open"))).toEqual(["pending"]);
    expect(gist(at(1, [refund([])], "open"))).toEqual(["fail", "missing_effect"]);
  });
});
