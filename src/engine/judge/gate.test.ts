import { describe, expect, test } from "vitest";
import { call, insert, remove, rulesOf, story, update } from "../../../test/support/judging.js";
import { judgeCall } from "./gate.js";

/** Judges the last call of an open run. */
function gate(calls, text, { options = {}, coverage = {}, answer = undefined as never } = {}) {
  const evidence = story(calls, { run: { ending: "open" }, coverage: { seenThroughMs: 0, ...coverage } });
  return judgeCall(evidence, `call-${calls.length}`, rulesOf(text), answer, options);
}
const gist = ({ outcome, findings, wouldBlock }) => [
  outcome,
  ...findings.map(({ rule }) => rule),
  ...wouldBlock.map(({ rule }) => `(${rule})`),
];
const refund = (amount, written = amount) =>
  call("refund", [insert("refunds", { id: 1, amount: written, note: "" })], { args: { amount } });
const contract = (more = "") => `contracts: { refund: { ${more} writes: [{ insert: refunds, copy: args }] } }\n`;

describe("a contract", () => {
  test("allows a right call, whatever an earlier one did", () => {
    const earlier = { ...refund(1), changes: [] };
    expect(gate([earlier, refund(25)], contract())).toMatchObject({ outcome: "allow", findings: [], message: "" });
  });

  test("blocks a wrong value, with words for the model", () => {
    const { outcome, message } = gate([refund(25, 2500)], contract());
    expect(outcome).toBe("block");
    expect(message).toMatch(
      /nothing was changed.*\n- refund ran, but refunds row id=1 has amount 2500, and should have 25\./,
    );
  });

  test("blocks on absence, unless the write may come later", () => {
    const [lost, stray] = [[], [insert("other", { id: 1 })]].map((changes) => [{ ...refund(25), changes }]);
    expect(gist(gate(lost, contract()))).toEqual(["block", "contract.refund"]);
    expect(gist(gate(lost, contract("within: 30s,")))).toEqual(["allow"]);
    expect(gist(gate(stray, contract("within: 30s,")))).toEqual(["block", "contract.refund"]);
  });

  test.each([
    ["block: false,", ["allow"]],
    ["severity: warning,", ["allow"]],
    ["severity: warning, block: true,", ["block", "contract.refund"]],
    ["block: shadow,", ["allow", "(contract.refund)"]],
    ["shadow: true,", ["allow", "(contract.refund)"]],
  ])("with %s", (more, expected) => {
    expect(gist(gate([refund(25, 2500)], contract(more)))).toEqual(expected);
  });

  test("that cannot be judged gives no answer, unless it could not have blocked", () => {
    const hidden = [{ ...refund(25), args: undefined }];
    expect(gate(hidden, contract())).toMatchObject({
      outcome: "inconclusive",
      message: expect.stringContaining("could not be checked"),
    });
    expect(gate(hidden, contract("block: shadow,")).outcome).toBe("allow");
    expect(gate([refund(25)], contract(), { coverage: { gaps: ["Images were lost."] } }).outcome).toBe("inconclusive");
  });
});

test("built-in rules block", () => {
  const truncate = call("wipe", [{ table: "t", op: "truncate", key: {}, before: null, after: null }]);
  expect(gist(gate([truncate], ""))).toEqual(["block", "builtin.truncate"]);
  expect(gist(gate([truncate, refund(1)], "readOnly: refund"))).toEqual(["block", "builtin.write-by-read-only-tool"]);
});

describe("a policy", () => {
  const policy = (check, subject = "for: refunds,") => `policies: [{ ${subject} checks: [{ id: cap, ${check} }] }]`;
  const CAPS = ["expect: { amount: { atMost: 500 } }", "forbid: after.amount > 500"];
  const edit = (set) => call("edit", [update("refunds", { id: 1, amount: 900, note: "" }, set)]);

  test.each(CAPS)("with %s blocks only where it says so", (cap) => {
    expect(gist(gate([refund(900)], policy(cap)))).toEqual(["allow"]);
    expect(gist(gate([refund(900)], policy(cap), { options: { everyPolicy: true } }))).toEqual(["allow", "(cap)"]);
    expect(gist(gate([refund(900)], policy(`${cap}, block: shadow`)))).toEqual(["allow", "(cap)"]);
    expect(gist(gate([refund(900)], policy(`${cap}, block: true`)))).toEqual(["block", "cap"]);
  });

  test.each(CAPS)("with %s blocks only the call that wrote the column", (cap) => {
    const rules = policy(`${cap}, block: true`);
    expect(gist(gate([refund(900), edit({ note: "x" })], rules))).toEqual(["allow"]);
    expect(gist(gate([refund(900), call("add", [insert("refunds", { id: 2, amount: 1 })])], rules))).toEqual(["allow"]);
    expect(gist(gate([refund(900), edit({ amount: 901 })], rules))).toEqual(["block", "cap"]);
  });

  test("sees the run's earlier calls, and never blocks for what is still to do", () => {
    const total = policy(`forbid: 'called("refund").sum(c, c.args.amount) > 500'`, "forCalls: refund, block: true,");
    const second = { ...refund(300), changes: [insert("refunds", { id: 2, amount: 300 })] };
    expect([gate([refund(300)], total), gate([refund(300), second], total)].map(gist)).toEqual([
      ["allow"],
      ["block", "cap"],
    ]);
    expect(gist(gate([refund(1)], policy(`require: 'size(written("tickets")) > 0'`, "block: true,")))).toEqual([
      "allow",
    ]);
  });

  test("asks for lookups only if it can block", () => {
    const subject = "for: refunds, let: { order: { one: orders, where: { id: 7 } } },";
    expect(gate([refund(1)], policy("require: order.paid", subject))).toMatchObject({ outcome: "allow", needs: [] });
    expect(gate([refund(1)], policy("require: order.paid, block: true", subject))).toMatchObject({
      outcome: "inconclusive",
      needs: [{ table: "orders", at: "end" }],
    });
  });
});

describe("an approval", () => {
  const rules = `
tables: { log: { ignore: true } }
approvals:
  - { id: large, for: refunds, when: after.amount > 500, message: "A refund of \${after.amount}" }
  - { id: any-delete, on: delete }
  - { id: payout, forCalls: pay, when: args.amount * 2 > 10 }
  - { id: trial, for: refund*, shadow: true }
`;
  const asked = (calls) => gate(calls, rules).approvals.map(({ rule, message }) => `${rule}: ${message}`);

  test("is asked for by the call's own rows or arguments", () => {
    const purge = (table) =>
      call(
        "purge",
        [1, 2].map((id) => remove(table, { id })),
      );
    expect(asked([refund(900)])).toEqual(["large: A refund of 900."]);
    expect(asked([refund(900), purge("orders")])).toEqual([
      "any-delete: purge deleted orders row id=1 (and 1 more row).",
    ]);
    expect(asked([call("pay", [], { args: { amount: 6 } })])).toEqual(["payout: pay needs approval."]);
    expect([asked([refund(500)]), asked([purge("log")])]).toEqual([[], []]);
    expect(gate([refund(1)], rules).wouldAsk).toMatchObject([{ rule: "trial" }]);
  });

  test("is asked for where its rule cannot be judged", () => {
    for (const args of [undefined, { amount: "six" }])
      expect(asked([call("pay", [], { args })])).toEqual([expect.stringMatching(/^payout: .* cannot be told/)]);
  });
});
