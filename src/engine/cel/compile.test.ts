import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { call, story, verdictOf } from "../../../test/support/judging.js";

const args = {
  n: 2,
  price: "10.10",
  secret: "redacted:aa",
  same: "redacted:aa",
  constructor: 1,
  items: [{ n: 2 }, { n: 1 }],
};

function judged(require) {
  const rules = {
    now: "2025-10-01T13:00:00Z",
    functions: {
      "twice(x)": { let: { y: "x" }, return: "y + y" },
      "band(x)": parse("decide: [{ when: x > 9, then: [high] }, { when: x > 1, then: { value: mid } }]"),
    },
    policies: [{ forCalls: "tool", checks: [{ id: "check", require }] }],
  };
  return verdictOf(story([call("tool", [], { args, result: undefined })]), stringify(rules));
}

test.each([
  '"10.10" == 10.10 && "10.10" > "9.00" && 0.1 + 0.2 == 0.3 && args.n + 1 == 3 && 7 / 2 == 3.5 && 7 % 4 == 3',
  '9007199254740993 != 9007199254740992 && "9007199254740992" + 1 == 9007199254740993',
  "123456789012345678901234567890.1 + 0.01 == 123456789012345678901234567890.11",
  '"01234" != "1234" && "1e3" != 1000 && number("01234") == 1234 && !sameText("1.10", "1.1") && isNumber("1")',
  "round(2.675, 2) == 2.68 && roundEven(2.5) == 2 && floor(-1.5) == -2 && ceil(1.01, 1) == 1.1 && int(-1.9) == -1",
  "abs(-1) == 1 && near(1, 1.01) && !near(1, 1.01, 0.001) && min(3, '2.5') == 2.5 && max([1, null, 4]) == 4",
  '"2025-10-01T13:00:00.000001Z" > now && "2025-10-01T15:00:00+02:00" == now && "2025-10-01 13:00:00+00" == now',
  'today + days(10) == "2025-10-11" && now - "2025-10-01T11:30:00Z" == duration("1h30m") && now - minutes(60) < now',
  'daysBetween("2025-09-30T23:59:00Z", now) == 1 && hoursBetween(now, today) == -13 && dayOfWeek(now) == 3',
  'addMonths("2024-01-31", 1) == "2024-02-29" && date("2025-10-01T23:00:00-05:00") == "2025-10-02"',
  "args.none.deeper == null && args.none + 1 == null && !(args.none < 1) && !has(args.none) && size(args.none) == 0",
  "args.constructor == 1 && args.toString == null && args.items[5] == null && coalesce(args.none, 3) == 3",
  "args.items.sum(i, i.n) == 3 && args.items.sortBy(i, i.n).first().n == 1 && args.items.find(i, i.n < 2).n == 1",
  "args.items.map(i, i.n > 1, i.n) == [2] && args.items.exists_one(i, i.n == 1) && args.items.count(i, true) == 2",
  'distinct([1, "1.0", 2]).size() == 2 && !allDistinct([[1], [1]]) && sameItems([1, 2], [2, 1]) && 1 in ["1.0"]',
  'flatten([[2], [1]]).sort() == [1, 2] && ["a", "b"].indexOf("b") == 1 && range(3).last() == 2 && [1] + [2] == [1, 2]',
  'given({"a": null, "b": 1}) == {"b": 1} && pick(args, "n") == {"n": 2} && !("n" in omit(args, "n"))',
  'keys(merge({"b": 1}, {"a": 1})) == ["a", "b"] && "a" + "b" == "ab" && " A,b".trim().lower().split(",").join("-") == "a-b"',
  '"abc".matches("^a.c$") && "abc".substring(1) == "bc" && "aba".replace("a", "") == "b" && "ab".upper().endsWith("B")',
  `!"${"a".repeat(200)}!".matches("^(a+)+$")`,
  'twice(args.price) == 20.2 && 2.0.twice() == 4 && band(10) == ["high"] && band(2) == "mid" && band(0) == null',
  "args.secret == args.same && (result.x || true) && !(result.x && false)",
])("%s", (condition) => {
  expect(judged(condition)).toMatchObject({ verdict: "pass", reasons: [] });
  expect(judged(`!(${condition})`).verdict).toBe("fail");
});

test.each([
  'args.secret == "a"',
  'args.secret > "a"',
  "size(args.secret) > 0",
  'args.secret in ["a"]',
  "result.x == null",
  "result.x && true",
])("%s is not known", (condition) =>
  expect(judged(condition)).toMatchObject({ verdict: "inconclusive", findings: [], brokenRules: [] }),
);

test.each([
  ['"a" * 2 == 1', 'expected a number, got "a"'],
  ["1 / 0 == 1", "division by zero"],
  ["args.n", "expected true or false"],
  ['now > "soon"', "expected a date"],
  ["range(9999).all(a, range(9999).all(b, range(9999).all(c, true)))", "steps"],
])("%s breaks the rule", (condition, error) => {
  const brokenRules = [{ rule: "check", error: expect.stringContaining(error) }];
  expect(judged(condition)).toMatchObject({ verdict: "inconclusive", findings: [], brokenRules });
});
