import { expect, test } from "vitest";
import { call, insert, story, update, verdictOf } from "../../../test/support/judging.js";

const ROWS = { accounts: [{ id: 1, balance: 100, state: "open", meta: { tier: "gold" } }], refunds: [] };
const ARGS = { id: 1, amount: 25, note: "late" };

function told(calls, rules, more = {}) {
  const { verdict, findings } = verdictOf(story(calls, more), rules, ROWS);
  expect([verdict, findings.map(({ kind }) => kind)]).toEqual(["fail", ["missing_effect"]]);
  return [findings[0].message.split(". ").slice(1).join(". "), findings[0].expected];
}

test.each([
  ["update: accounts, where: {id: args.id}, expect: {state: [closed]}", 'state "closed"', { state: "closed" }],
  [
    "update: accounts, where: {id: args.id}, expect: {balance: before.balance - args.amount}",
    "balance 75",
    { balance: 75 },
  ],
  ["update: accounts, where: {id: 9}, expect: {balance: before.balance + 1}", "balance as its contract works it out"],
  ["update: accounts, where: {id: args.id}, expect: {balance: after.limit}", "balance as its contract works it out"],
  [
    "update: accounts, where: {id: args.id}, expect: {meta.tier: args.note}",
    'meta.tier "late"',
    { "meta.tier": "late" },
  ],
  ["insert: refunds, where: {id: args.id}, copy: args", 'amount 25 and note "late"', { amount: 25, note: "late" }],
  [
    "upsert: refunds, expect: {a: {atLeast: 1}, b: [x, y], c: {when: false, equals: 1}, d: null}",
    'a at least 1, b one of ["x","y"] and d null',
    { a: { atLeast: 1 }, b: { oneOf: ["x", "y"] }, d: null },
  ],
])("a contract's missing write names what was due: %s", (write, words, expected = undefined) => {
  const rules = `contracts: {pay: {writes: [{${write}}]}}`;
  expect(told([call("pay", [], { args: ARGS })], rules)).toEqual([`It should have ${words}.`, expected]);
});

test("a copied entry that is no column is not due, and a delete has no values", () => {
  const edit = (evidence) => Object.assign(evidence, { columns: { refunds: { amount: { name: "numeric" } } } });
  const calls = [call("pay", [], { args: ARGS })];
  expect(told(calls, "contracts: {pay: {writes: [{insert: refunds, copy: args}]}}", { edit })[1]).toEqual({
    amount: 25,
  });
  expect(told(calls, "contracts: {pay: {writes: [{delete: accounts, where: {id: 1}}]}}")).toEqual(["", undefined]);
});

test("a relative value counts from the row as the run's earlier calls left it", () => {
  const rules = `contracts: {pay: {writes: [{update: accounts, where: {id: 1}, expect: {balance: before.balance - 25}}]}}`;
  const calls = [call("pay", [update("accounts", ROWS.accounts[0], { balance: 75 })]), call("pay", [], { args: ARGS })];
  expect(told(calls, rules)[1]).toEqual({ balance: 50 });
});

test.each([
  [
    'written("refunds").exists(r, r.account == account.id && 25 == r.amount && r.net == r.gross)',
    { account: 1, amount: 25 },
  ],
  [
    'size(inserted("refunds").filter(r, r.state in ["paid", "due"] && !r.void)) > 0',
    { state: { oneOf: ["paid", "due"] }, void: false },
  ],
  ['inserted("refunds").count(r, r.amount >= 5) == 1', { amount: { atLeast: 5 } }],
  ['account.balance == 100 && account.state == "closed"', { id: 1, state: "closed" }],
  ["size(refunds) > 0", { account: 1 }],
  ["refund != null", { account: 1 }],
  ['size(written("refunds")) > 0', undefined],
  ['account.state == "closed" || account.balance == 0', undefined],
])("a policy's missing write names the row that it asks for: %s", (condition, expected) => {
  const rules = `
policies:
  - let:
      account: { one: accounts, where: { id: 1 } }
      refund: { one: refunds, where: { account: account.id } }
      refunds: { all: refunds, where: { account: account.id } }
    checks: [{ id: due, message: Nothing was paid, require: ${JSON.stringify(condition)} }]`;
  const [words, values] = told([call("look")], rules);
  expect(values).toEqual(expected);
  expect(words).toMatch(expected ? /^A row of (refunds|accounts) should have / : /^$/);
});

test("an expectation's missing write names the cells that were to change", () => {
  const closing = update("accounts", ROWS.accounts[0], { state: "closed" });
  const wide = insert("refunds", { id: 1, ...Object.fromEntries([..."abcdefgh"].map((name) => [name, 0])) });
  const words = (change) => told([call("look")], "", { expectation: { changes: [change] } })[0];
  expect(words(closing)).toBe('It should have state "closed".');
  expect(words(wide)).toBe("It should have a 0, b 0, c 0, d 0, e 0, f 0 and 2 more columns.");
});
