import { expect, test } from "vitest";
import { call, story, verdictOf } from "../../../test/support/judging.js";

const args = { amount: 2500, order_id: 7, line1: "a", items: [{ price: 3 }], prices: { a: 1 } };
const LISTED = { refund: ["amount", "order_id", "line1", "reason", "items", "items.price", "items.note", "prices"] };

function judged(forbid, { listed = LISTED as object | null, more = [], calls = [] } = {}) {
  const rules = {
    functions: { "isGiven(x)": "x != null", "isLarge(x)": "x > 100" },
    policies: [{ forCalls: "refund", let: { memo: "args.memo" }, checks: [{ id: "check", forbid }] }, ...more],
  };
  const refund = call("refund", [], { args, result: { refund_id: 1, errors: [] } });
  return verdictOf(story([refund, ...calls], { coverage: { arguments: listed ?? undefined } }), JSON.stringify(rules));
}

test.each([
  ["args.ammount > 100", 'argument "ammount". Did you mean "amount"?'],
  ['args["ammount"] > 100', 'Did you mean "amount"?'],
  ["isLarge(args.ammount)", 'Did you mean "amount"?'],
  ["args.ammount > 100 && false", 'Did you mean "amount"?'],
  ["coalesce(args.ammount, 0) > 100", 'Did you mean "amount"?'],
  ["args.reasn == 1", 'Did you mean "reason"?'],
  ["args.total > 100", 'no call of refund has had the argument "total"'],
  ["args.items.exists(i, i.prise > 1)", 'argument "items.prise". Did you mean "price"?'],
  ["calls.exists(c, c.args.ammount > 100)", 'Did you mean "amount"?'],
  ["result.refundId == 1", 'result field "refundId". Did you mean "refund_id"?'],
])("%s is a typo", (condition, error) => {
  const brokenRules = [{ rule: "check", error: expect.stringContaining(error) }];
  expect(judged(condition)).toMatchObject({ verdict: "inconclusive", brokenRules });
});

test.each([
  "args.reason == 1 || args.items.exists(i, i.note == 1)",
  "has(args.memo) && args.memo > 1",
  "args.?memo > 1",
  '"memo" in args || args.memo > 1',
  "args.memo != null",
  "null != memo",
  "!(args.memo in [null, 1])",
  "isGiven(args.memo)",
  "has(args.memo.text)",
  "coalesce(args.memo, 0) > 1",
  "args.prices[args.line1 + 'x'] > 1",
  "result.error == 1 || result.warning == 1",
])("%s reads what is optional", (condition) => expect(judged(condition).verdict).toBe("pass"));

test("a test for an argument in any rule of its tool makes it optional, and one for another tool does not", () => {
  const testing = (tool) => ({ more: [{ forCalls: tool, checks: [{ id: "other", forbid: "has(args.memo)" }] }] });
  expect(judged("args.memo > 1", testing("refund")).verdict).toBe("pass");
  expect(judged("args.memo > 1", testing("cancel")).verdict).toBe("inconclusive");
});

test.each([
  ["args.ammount > 100", "inconclusive"],
  ["args.amuont > 100", "inconclusive"],
  ["args.orderId > 1", "inconclusive"],
  ["args.total > 100 || args.line2 == 1 || args.order_ids == 1", "pass"],
])("with no list of arguments, only a near miss counts: %s", (condition, verdict) => {
  expect(judged(condition, { listed: null }).verdict).toBe(verdict);
});

test("an argument that another call of the run has is no typo", () => {
  const calls = [call("refund", [], { args: { ammount: 1 } })];
  expect(judged("args.ammount > 100", { calls }).verdict).toBe("pass");
});
