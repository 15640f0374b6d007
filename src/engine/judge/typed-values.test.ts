import { describe, expect, test } from "vitest";
import { call, gist, insert, rulesOf, story, update, verdictOf } from "../../../test/support/judging.js";
import { judge } from "./judge.js";

const level = { name: "public.level", labels: ["low", "medium", "high"] };
const UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
const typeOf = (type) => (typeof type === "string" ? { name: type } : type);
const typed = (evidence, types) => {
  const columns = Object.fromEntries(Object.entries(types).map(([column, type]) => [column, typeOf(type)]));
  return { ...evidence, columns: { t: { id: { name: "int4" }, n: { name: "int4" }, ...columns } } };
};

/** One check of a row whose `v` went from one value to another. */
function checked(type, before, after, check, args = {}) {
  const evidence = story([call("set", [update("t", { id: 1, n: 0, v: before }, { n: 1, v: after })], { args })]);
  const rules = {
    now: "2025-10-01T13:00:00Z",
    functions: { "grew(a, b)": "b > a" },
    policies: [{ for: "t", let: { args: "call.args", old: "before.v" }, checks: [{ id: "check", ...check }] }],
  };
  return verdictOf(type ? typed(evidence, { v: type }) : evidence, JSON.stringify(rules));
}

test.each([
  ["interval", "9 days", "10 days"],
  ["money", "$9.00", "$10.00"],
  ["money", "9,00 €", "1.000,00 €"],
  [level, "medium", "high"],
])("%j is ranked by its type, and by its text in evidence with no types", (type, before, after) => {
  expect(checked(type, before, after, { require: "after.v <= before.v" }).verdict).toBe("fail");
  expect(checked(undefined, before, after, { require: "after.v <= before.v" }).verdict).toBe("pass");
});

test.each([
  ["timestamptz", null, "infinity", "after.v > now && after.v + days(1) > now && after.v - now > days(30)"],
  [level, "medium", "high", 'grew(old, after.v) && max(old, after.v) == "high" && min("high", "low", old) == "low"'],
  [level, "medium", "high", 'sort([after.v, "low", old]) == ["low", "medium", "high"]'],
  [level, "medium", "high", '[after, before].sortBy(r, r.v).first().v == old && pick(after, "v").v > old'],
  [level, null, "high", 'coalesce(old, "low") < "high" && (false ? after.v : "medium") < "high"'],
  [level, "low", "high", '{"high": 2}[after.v] == 2 && after.v.upper() == "HIGH" && size(after.v) == 4'],
  ["money", "-$9.00", "$1,010.50", "after.v + old == 1001.5 && sum([old, after.v]) > 1000 && abs(old) == 9"],
  [
    "interval",
    "1 day",
    "1 mon",
    'after.v == days(30) && old * 2 == hours(48) && "2025-01-31" + after.v == "2025-02-28"',
  ],
  ["interval", "1 day", "1 mon", 'now - (after.v * 2 + old) == "2025-07-31T13:00:00Z" && sum([old, old]) == days(2)'],
  ["time", "09:00:00", "17:30:00", 'after.v - old == hours(8.5) && after.v > "5:00 PM" && old + hours(8.5) == after.v'],
  ["float8", 0.1, 0.30000000000000004, "after.v == old + 0.2 && after.v <= old + 0.2 && after.v != 0.3"],
  ["float8", 0.1, 0.3, "after.v == old + 0.2 && round(old * 26.75, 2) == 2.68"],
  ["numeric", "NaN", "10.10", 'old > after.v && string(after.v) == "10.10" && isNumber(after.v)'],
  ["bool", false, true, 'after.v && !old && after.v == "yes"'],
  ["text", "9", "10", "after.v < old && number(after.v) > number(old) && after.v > 9 && after.v == 10.0"],
  ["text", "1.10", "1.1", 'after.v != old && allDistinct([[old], [after.v]]) && old != "1.1"'],
  ["text", "2025-10-01", "2025-10-01T14:00:00+02:00", "after.v < now && old == today && old != '2025-10-01T00:00Z'"],
  [{ name: "text", collation: "en_US.utf8" }, "ORD-0099", "ORD-0100", "after.v > old"],
  [
    { name: "bpchar", length: 4 },
    "ab  ",
    "ab  ",
    'size(after.v) == 2 && after.v + "c" == "abc" && after.v in {"ab": 1}',
  ],
  ["citext", "a@x", "A@X", 'size(distinct([old, after.v, "a@X"])) == 1 && {"a@x": 1}[after.v] == 1'],
  [{ name: "citext", locale: "en_US.utf8" }, "é", "É", "after.v == old"],
  [
    { name: "citext", array: true },
    ["a", "B"],
    ["b", "A"],
    'sameItems(old, after.v) && "a" in after.v && old < after.v',
  ],
  ["jsonb", { n: "1" }, { n: 1 }, "after.v != old && after.v.n == old.n"],
  ["date", null, "2025-10-01", "after.v < now && after.v == today && daysBetween(after.v, now + days(2)) == 2"],
])("%j from %j to %j: %s", (type, before, after, condition) => {
  expect(checked(type, before, after, { require: condition })).toMatchObject({ verdict: "pass", reasons: [] });
  expect(checked(type, before, after, { forbid: condition }).verdict).toBe("fail");
});

test.each([
  [{ name: "text", collation: "en_US.utf8" }, "a", "B", "after.v > old"],
  [{ name: "text", collation: "caseless", nondeterministic: true }, "a", "A", "after.v != old"],
  ["circle", "<(0,0),9>", "<(0,0),10>", "max(old, after.v) == after.v"],
  ["hstore", '"a"=>"1"', '"a"=>"2"', "allDistinct([old, after.v])"],
  [level, "low", "urgent", "after.v > old"],
  ["date", null, "2025-01-02", 'after.v == "1/2/2025"'],
  ["numeric", "1", "NaN", "after.v - old > 0"],
  [level, "low", "redacted:aa", "after.v > old"],
])("%j from %j to %j cannot tell %s", (type, before, after, require) => {
  const verdict = checked(type, before, after, { require });
  expect(verdict).toMatchObject({ verdict: "inconclusive", findings: [], brokenRules: [] });
});

describe.each([
  ["uuid", UUID.toUpperCase(), UUID, UUID.replace("a0", "b0")],
  [{ name: "bpchar", length: 8 }, "AB12", "AB12    ", "AB13    "],
  ["time", "09:30", "09:30:00", "09:30:01"],
  [{ name: "numeric", scale: 2 }, 10.005, "10.01", "10.00"],
  [{ name: "timestamptz", scale: 0 }, "2025-01-02T10:00:00.6+01:00", "2025-01-02T09:00:01Z", "2025-01-02T09:00:00Z"],
  ["citext", "Ana@Example.com", "ana@example.com", "ann@example.com"],
  ["text", "1.10", "1.10", "1.1"],
  [{ name: "uuid", array: true }, [UUID.toUpperCase()], [UUID], []],
])("%j given %j", (type, given, right, wrong) => {
  const row = (v) => ({ table: "t", op: "insert", key: { v }, before: null, after: { v } });
  const run = (v, more = {}) => typed(story([call("set", [row(v)], { args: { v: given } })], more), { v: type });

  test.each(["expect: { v: args.v }", "copy: args", "where: { v: '[args.v]' }"])("%s", (promise) => {
    const rules = `contracts: { set: { writes: [{ insert: t, ${promise} }] } }`;
    expect(verdictOf(run(right), rules).verdict).toBe("pass");
    const { verdict, findings } = verdictOf(run(wrong), rules);
    expect(verdict).toBe("fail");
    expect(findings).toStrictEqual(JSON.parse(JSON.stringify(findings)));
  });

  test.each([{ key: { v: given } }, { after: { v: given } }])("an expectation of %j", (change) => {
    const expectation = { changes: [{ table: "t", op: "insert", ...change }] };
    expect(verdictOf(run(right, { expectation })).verdict).toBe("pass");
    expect(verdictOf(run(wrong, { expectation })).verdict).toBe("fail");
  });
});

test("a timestamp that was taken to UTC, where Postgres would drop the offset, pages nobody", () => {
  const stored = (v) => checked("timestamp", null, v, { expect: { v: "args.v" } }, { v: "2025-01-02T10:00:00+02:00" });
  const verdicts = ["10", "08", "09"].map((hour) => stored(`2025-01-02 ${hour}:00:00`).verdict);
  expect(verdicts).toEqual(["pass", "inconclusive", "fail"]);
});

test("a citext key is found however it is spelt, also by a lookup at the call", () => {
  const change = (from, to) => ({ ...update("t", { id: "ana@example.com", n: from }, { n: to }) });
  const args = { id: "Ana@Example.com" };
  const calls = [call("add", [change(0, 1)], { args }), call("add", [change(1, 2)], { args })];
  const rules = rulesOf(`contracts:
  add:
    let: { user: { one: t, where: { id: args.id }, at: call } }
    writes: [{ update: t, where: { id: args.id }, expect: { n: user.n + 1 } }]`);
  const answer = (request) => ({ ...request, rows: [{ id: "ana@example.com", n: 0 }] });
  expect(gist(judge(typed(story(calls), { id: "citext" }), rules, answer).verdict)).toEqual(["pass"]);
});

test("lookups are asked in plain JSON, and two texts that spell one number are two questions", () => {
  const rules = rulesOf(`policies:
  - for: t
    let: { same: { all: t, where: { v: "[after.v, '1.100']" } } }
    checks: [{ id: alone, require: size(same) == 1 }]`);
  const evidence = story([call("add", [insert("t", { id: 1, v: "1.10" }), insert("t", { id: 2, v: "1.1" })])]);
  expect(judge(typed(evidence, { v: "text" }), rules).needs.map(({ where }) => where)).toStrictEqual([
    { v: ["1.10", "1.100"] },
    { v: ["1.1", "1.100"] },
  ]);
});

test("a column that the table lacks breaks the rule, even where the rest of the condition would do", () => {
  const { brokenRules } = checked("text", "a", "b", { require: "[after].exists(r, dyn(r).vv == 1) || true" });
  expect(brokenRules).toEqual([{ rule: "check", error: expect.stringContaining('no column "vv"') }]);
});
