import { expect, test } from "vitest";
import { call, insert, story, update, verdictOf } from "../../../test/support/judging.js";

const messages = [
  { role: "user", text: "Refund it", afterCalls: 0 },
  { role: "assistant", text: "It is $5. Go on?", afterCalls: 1 },
  { role: "user", text: "Yes", afterCalls: 1 },
  { role: "assistant", text: "Done", afterCalls: 2 },
];
const calls = [
  call("get_order"),
  call("refund", [insert("t", { id: 1, n: 5 }), insert("t", { id: 2, n: 5 })]),
  call("adjust", [update("t", { id: 2, n: 5 }, { n: 6 }), update("t", { id: 3, n: 0 }, { n: 1 })]),
];

function judged(require, evidence = {}, names = {}) {
  const rules = { ...names, policies: [{ forCalls: "refund", checks: [{ id: "check", require }] }] };
  return verdictOf({ ...story(calls), messages, ...evidence }, JSON.stringify(rules));
}
const holds = (...given) => {
  const { findings, reasons } = judged(...given);
  return reasons.length > 0 ? reasons[0] : findings.length === 0;
};

test.each([
  'size(messages) == 4 && messages.last().text == "Done" && messages.count(m, m.role == "user") == 2',
  'call.messagesBefore.last().text == "Yes" && call.messagesAfter.map(m, m.text) == ["Done"]',
  'call.index == 1 && call.callsBefore.map(c, c.tool) == ["get_order"] && calls.last().callsBefore.last().index == 1',
  "pairs(calls).map(p, [p.first.index, p.second.index]) == [[0, 1], [0, 2], [1, 2]] && pairs([1]) == []",
  'written("t", "adjust").map(r, r.id) == [2, 3] && size(inserted("t", "refund")) == 2 && updated("t", "refund") == []',
  'inserted("t", "adjust") == [] && size(written("t", "refund")) == 2',
  'changesTo("t", "refund", "adjust").map(c, c.tools) == [["refund"], ["refund", "adjust"], ["adjust"]]',
])("%s", (condition) => {
  expect(holds(condition)).toBe(true);
  expect(holds(`!(${condition})`)).toBe(false);
});

test.each([
  ["size(messages) > 0", { messages: undefined }, "was not recorded"],
  ["size(call.messagesBefore) > 0", { messagesCut: true }, "over a limit"],
  ["size(call.callsBefore) > 0", { run: { ...story([]).run, missingCalls: ["lost"] } }, "cannot be judged"],
  ['written("t", "x") == []', { changes: story(calls).changes.map((one) => ({ ...one, call: null })) }, "has no call"],
])("%s is not known without its evidence", (condition, evidence, why) => {
  expect(judged(condition, evidence)).toMatchObject({ verdict: "inconclusive", brokenRules: [] });
  expect(judged(condition, evidence).reasons.find((reason) => reason.startsWith("check"))).toContain(why);
});

test("a rule file's own `messages` and `pairs` keep their meaning", () => {
  const names = { let: { messages: 3, kinds: ["messages.sent"] }, functions: { "pairs(a, b)": "a + b" } };
  expect(holds("pairs(messages, 1) == 4", {}, { ...names, let: { messages: 3 } })).toBe(true);
  expect(holds('kinds == ["messages.sent"]', {}, { let: { kinds: names.let.kinds } })).toBe(true);
});
