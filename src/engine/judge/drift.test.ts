import { describe, expect, test } from "vitest";
import { call, gist, insert, story, update, verdictOf } from "../../../test/support/judging.js";

/** The evidence lists the columns that its rows have, and what the database has lost. */
function afterMigration(calls, { tables = [] as string[], columns = {} }) {
  const evidence = story(calls);
  const typesOf = (row) =>
    Object.entries(row).map(([name, value]) => [name, { name: typeof value === "number" ? "int4" : "text" }]);
  evidence.columns = Object.fromEntries(
    evidence.changes.map(({ table, after }) => [table, Object.fromEntries(typesOf(after))]),
  );
  evidence.lost = { tables, columns };
  return evidence;
}
const told = (verdict) => [...gist(verdict), ...verdict.brokenRules.map(({ rule, error }) => `${rule}: ${error}`)];
const contract = (write) => `contracts: { refund: { writes: [{ ${write} }] } }\n`;
const refund = (change, args = {}) => [
  call("refund", [change], { args: { id: 1, amount: 25, notify: true, ...args } }),
];
const AMOUNT = { columns: { refunds: ["amount"] } };
const LOST = 'contract.refund: the column "amount" of refunds was renamed or dropped';

describe("`copy`", () => {
  const COPY = contract("insert: refunds, copy: args");

  test.each([{ total: 2500 }, {}])("is broken once an entry has lost its column, and the row has %j", (row) => {
    const run = afterMigration(refund(insert("refunds", { id: 1, ...row })), AMOUNT);
    expect(told(verdictOf(run, COPY))).toEqual(["inconclusive", expect.stringContaining(LOST)]);
  });

  test("still fails on another column", () => {
    const run = afterMigration(refund(insert("refunds", { id: 2, total: 25 })), AMOUNT);
    expect(gist(verdictOf(run, COPY))).toEqual(["fail", "wrong_value id"]);
  });

  test.each(["copy: args, expect: { total: args.amount }", `copy: 'omit(args, "amount")'`])(
    "is whole again with %s",
    (terms) => {
      const run = afterMigration(refund(insert("refunds", { id: 1, total: 25 })), AMOUNT);
      expect(told(verdictOf(run, contract(`insert: refunds, ${terms}`)))).toEqual(["pass"]);
    },
  );

  test("allows an argument that was never a column, and a row from before the migration", () => {
    const run = afterMigration(refund(insert("refunds", { id: 1, amount: 25, status: "new" })), {
      columns: { refunds: ["amount", "memo"] },
    });
    expect(told(verdictOf(run, COPY))).toEqual(["pass"]);
  });

  test("does not pass over a column that the table has and the image lacks", () => {
    const run = afterMigration(refund(insert("refunds", { id: 1 })), {});
    Object.assign(run.columns?.refunds ?? {}, { amount: { name: "int4" } });
    expect(gist(verdictOf(run, COPY))).toEqual(["inconclusive"]);
  });
});

describe("a right update of a renamed column breaks the rule, and is no finding", () => {
  const run = () => afterMigration(refund(update("refunds", { id: 1, total: 0 }, { total: 25 })), AMOUNT);
  test.each([
    contract("update: refunds, copy: args"),
    contract("update: refunds, expect: { amount: args.amount }"),
    contract("update: refunds, mayChange: [amount]"),
    contract("update: refunds, where: { amount: 0 }, mayChange: any"),
    `${contract("update: refunds")}tables: { refunds: { ignore: [amount] } }`,
    `contracts: { refund: {} }\ntables: { "*": { ignore: [am*] } }`,
    contract(`update: '\${"refunds"}', expect: { amount: args.amount }`),
  ])("%s", (rules) => {
    expect(told(verdictOf(run(), rules))).toEqual(["inconclusive", expect.stringContaining(LOST)]);
  });

  test.each([
    `when: '"amount" in changed', checks: [{ id: c, forbid: true }]`,
    `checks: [{ id: c, require: '"amount" in changed' }]`,
  ])("a policy with %s", (policy) => {
    const rules = `${contract("update: refunds, mayChange: any")}policies: [{ for: refunds, ${policy} }]`;
    expect(told(verdictOf(run(), rules))).toEqual(["inconclusive", expect.stringMatching(/^c: the column "amount"/)]);
  });
});

test("a dropped column that was only free to change is not missed", () => {
  const run = afterMigration(refund(update("refunds", { id: 1, n: 0 }, { n: 1 })), AMOUNT);
  expect(told(verdictOf(run, contract("update: refunds, expect: { n: 1 }, mayChange: [amount]")))).toEqual(["pass"]);
});

test.each([
  ["a contract", contract("insert: refunds")],
  ["a policy", `${contract("insert: paybacks")}policies: [{ for: refunds, checks: [{ id: c, forbid: true }] }]`],
  ["`ignore`", "contracts: { refund: {} }\ntables: { refunds: { ignore: true } }"],
])("a renamed table breaks %s, and is no finding", (_, rules) => {
  const run = afterMigration(refund(insert("paybacks", { id: 1 })), { tables: ["refunds"] });
  expect(told(verdictOf(run, rules))).toEqual(["inconclusive", expect.stringContaining("table refunds was renamed")]);
});

test("a path into a column that became text breaks the rule", () => {
  const run = afterMigration(refund(insert("refunds", { id: 1, details: '{"a": 1}' })), {});
  expect(told(verdictOf(run, contract("insert: refunds, expect: { details.a: 1 }")))).toEqual([
    "inconclusive",
    expect.any(String),
  ]);
});

describe("a table that should be watched and is not", () => {
  const coverage = { tables: ["refunds"], unwatched: ["payouts"] };
  const rules = `${contract("insert: refunds, copy: args")}readOnly: [look]\npolicies: [{ checks: [{ id: c, require: true }] }]`;
  const verdict = (calls, more = "") => verdictOf(story(calls, { coverage }), `${rules}\n${more}`);

  test("keeps a run that may have written from passing, and says what to do", () => {
    const calls = refund(insert("refunds", { id: 1, amount: 25 }));
    expect(verdict(calls)).toMatchObject({
      verdict: "inconclusive",
      reasons: [expect.stringMatching(/payouts.*setup --apply/)],
    });
    expect(verdict(calls, "tables: { payouts: { ignore: true } }").verdict).toBe("pass");
    expect([verdict([call("look")]).verdict, verdict([]).verdict]).toEqual(["inconclusive", "pass"]);
  });

  test("leaves a fail a fail", () => {
    expect(verdict(refund(insert("refunds", { id: 1, amount: 2500 }))).verdict).toBe("fail");
  });
});
