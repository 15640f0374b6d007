import { expect, test } from "vitest";
import { call, insert, rulesOf, story } from "../../../test/support/judging.js";
import { columnUse } from "../rules/usage.js";
import { explain } from "./explain.js";
import { judge } from "./judge.js";

const rules = rulesOf(`
let: { limit: 100 }
tables: { refunds: { ignore: [updated_at] } }
contracts:
  refund:
    let: { twice: args.amount * 2 }
    cases:
      - { when: args.dry, unchecked: true }
      - let: { half: args.amount / 2 }
        writes: [{ insert: refunds, copy: args }]
  cancel: {}
policies:
  - for: refunds
    when: after.amount > 0
    let:
      order: { one: orders, where: { id: after.order_id } }
      over: after.amount - limit
    checks:
      - { id: small, forbid: over > 0 }
      - { id: huge, when: over > 1000, expect: { status: [held, void] } }
      - { id: paid, require: order.paid }
  - let: { count: size(calls) }
    checks: [{ id: brief, require: count < 5 }]
  - { for: orders, checks: [{ id: idle, require: true }] }
`);
const evidence = story([
  call("refund", [insert("refunds", { id: 1, order_id: 7, amount: 150 })], { args: { amount: 150 } }),
  call("refund", [insert("refunds", { id: 2, order_id: 7, amount: 0 })], { args: { amount: 0, dry: true } }),
]);
const answer = (request) => ({ ...request, error: "timeout" });
const explained = explain(evidence, rules, answer);
const rule = (id) => explained.rules.find((entry) => entry.id === id);

test("the verdict is the judge's, and the whole is plain JSON", () => {
  expect(explained).toMatchObject(judge(evidence, rules, answer));
  expect(JSON.parse(JSON.stringify(explained))).toEqual(explained);
});

test("each rule says whether it held, failed, did not apply or could not be judged", () => {
  expect(explained.rules.map(({ id, outcome, why }) => [id, outcome, why])).toEqual([
    ["contract.refund", "held", "it applied, and found nothing wrong"],
    ["contract.cancel", "skipped", "the run has no successful call of cancel"],
    ["small", "failed", expect.stringContaining("over > 0")],
    ["huge", "skipped", "its `when` is false: over > 1000"],
    ["paid", "unknown", "the lookup in orders failed: timeout"],
    ["brief", "held", "it applied, and found nothing wrong"],
    ["idle", "skipped", "the run left no insert or update of orders"],
  ]);
  expect(explained.applied.toSorted()).toEqual(["brief", "contract.refund", "paid", "small"]);
});

test("each subject has its values", () => {
  expect(explained.lets).toEqual({ limit: { value: 100 } });
  expect(rule("small")?.subjects).toMatchObject([
    {
      subject: "refunds row id=1",
      lets: { over: { value: 50 }, order: { unknown: expect.stringMatching(/timeout/) } },
    },
    { subject: "refunds row id=2", outcome: "skipped", why: "its policy's `when` is false: after.amount > 0" },
  ]);
  expect(rule("brief")?.subjects).toMatchObject([{ subject: "the run", lets: { count: { value: 2 } } }]);
  expect(rule("contract.refund")?.subjects).toMatchObject([
    {
      call: "call-1",
      case: 2,
      lets: { twice: { value: 300 }, half: { value: 75 } },
      comparisons: [{ table: "refunds", column: "amount", actual: 150, expected: 150 }],
    },
    { call: "call-2", case: 1, outcome: "skipped" },
  ]);
});

test("a rule set tells which columns it reads, and which literals it compares them with", () => {
  expect(columnUse(rules).get("refunds")).toEqual({
    read: new Set(["order_id", "amount", "status"]),
    free: new Set(["updated_at"]),
  });
  const literals = rules.program.comparands.map(({ table, column, value }) => `${table}.${column} ${value}`);
  expect(literals).toEqual(["refunds.status held", "refunds.status void"]);
});
