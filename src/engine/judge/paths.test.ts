import { describe, expect, test } from "vitest";
import { call, gist, insert, story, update, verdictOf } from "../../../test/support/judging.js";
import { verdictText } from "./wording.js";

const places = ({ verdict, findings }) => [verdict, ...findings.map(({ column, path }) => `${column} ${path}`)];

describe("a path into a JSON column", () => {
  const details = { address: { city: "Oslo", zip: "0150" }, items: [{ sku: "A" }], seen_at: 1 };
  const move = (set, args = { city: "Bergen" }, more = {}) =>
    call("move", [update("orders", { id: 1, details }, { details: { ...details, ...set }, ...more })], { args });
  const moved = (city, zip = "0150") => ({ address: { city, zip } });
  const contract = (terms) => `contracts: { move: { writes: [{ update: orders, ${terms} }] } }\n`;
  const city = "expect: { details.address.city: args.city }";

  test("is held to `expect`, and the rest of the column must stay", () => {
    expect(places(verdictOf(story([move(moved("Bergen"))]), contract(city)))).toEqual(["pass"]);
    expect(verdictOf(story([move(moved("Molde", "6400"))]), contract(city)).findings).toMatchObject([
      { column: "details", path: "details.address.city", expected: "Bergen", actual: "Molde" },
      { column: "details", path: "details.address.zip", expected: "0150", actual: "6400" },
    ]);
  });

  test.each([
    [contract(`${city}, mayChange: [details.seen_at, "details.items[*].sku"]`), []],
    [contract(`${city}, mayChange: [details]`), []],
    [contract(`${city}, mayChange: [details.seen_at]`), ["details details.items[0].sku"]],
    [`${contract(city)}tables: { orders: { ignore: [details.items, "details.*_at"] } }`, []],
  ])("may be left free: %s", (rules, found) => {
    const run = story([move({ ...moved("Bergen"), seen_at: 2, items: [{ sku: "B" }] })]);
    expect(places(verdictOf(run, rules)).slice(1)).toEqual(found);
  });

  test("takes the entries of `copy`", () => {
    const rules = contract("copy: { details.address: args }");
    expect(places(verdictOf(story([move(moved("Bergen"))]), rules))).toEqual(["pass"]);
    expect(places(verdictOf(story([move(moved("Molde"))]), rules))).toEqual(["fail", "details details.address.city"]);
  });

  test("is passed over by `copy` where it is ignored, and is named where it differs", () => {
    const rules = `${contract("copy: args")}tables: { orders: { ignore: [details.seen_at] } }`;
    const args = { details: { ...details, ...moved("Bergen") } };
    expect(gist(verdictOf(story([move({ ...moved("Bergen"), seen_at: 2 }, args)]), rules))).toEqual(["pass"]);
    expect(verdictOf(story([move({ ...moved("Molde"), seen_at: 2 }, args)]), rules).findings).toMatchObject([
      { message: expect.stringContaining('has details.address.city "Molde", and should have "Bergen"') },
    ]);
  });

  test("is put right by a later call", () => {
    const first = move(moved("Molde"));
    const mend = update("orders", first.changes[0].after, { details: { ...details, ...moved("Bergen") } });
    const run = story([first, { ...first, changes: [mend] }]);
    expect(gist(verdictOf(run, contract(city)))).toEqual(["pass", "wrong_value details (mended)"]);
  });

  test("serves a policy, and gives way to a column with a dot in its name", () => {
    const rules = `policies: [{ for: t, checks: [{ id: c, expect: { a.b: 1, a.c: 2, "x.y.list[1]": 3 } }] }]`;
    const row = { id: 1, "a.b": 1, a: { b: 9, c: 2 }, "x.y": { list: [0, 4] } };
    expect(places(verdictOf(story([call("add", [insert("t", row)])]), rules))).toEqual(["fail", "x.y x.y.list[1]"]);
  });
});

test("wildcards name tables and columns to ignore", () => {
  const rules = `tables: { "*": { ignore: ["*_at"] }, audit_*: { ignore: true } }\ncontracts: { touch: {} }`;
  const touch = (set) =>
    story([call("touch", [update("shop.t", { id: 1, seen_at: 1, seen_by: 1 }, set), insert("audit_2025", { id: 1 })])]);
  expect(gist(verdictOf(touch({ seen_at: 2 }), rules))).toEqual(["pass"]);
  expect(gist(verdictOf(touch({ seen_at: 2, seen_by: 2 }), rules))).toEqual(["fail", "extra_effect seen_by"]);
});

describe("a policy's finding", () => {
  const refund = (amount, id = 1) => call("refund", [insert("refunds", { id, amount })]);
  const policy = (checks, more = "") =>
    `policies: [{ for: refunds, let: { limit: 500 }, ${more} checks: [${checks}] }]`;

  test("may ask for one of several amounts, give or take", () => {
    const rules = policy("{ id: c, expect: { amount: { nearOneOf: [10, 33.333] } } }");
    expect(verdictOf(story([refund("33.33")]), rules).verdict).toBe("pass");
    expect(verdictOf(story([refund("33.30")]), rules).findings).toMatchObject([
      { expected: { nearOneOf: [10, 33.333] } },
    ]);
  });

  test("has its check's message, or its policy's, or the values that it read", () => {
    const checks = "{ id: a, forbid: after.amount > limit }, { id: b, forbid: true, message: Own }";
    const messages = (more) =>
      verdictOf(story([refund(900)]), policy(checks, more)).findings.map(({ message }) => message);
    expect(messages("message: Too much,")).toEqual(["Too much (refunds row id=1).", "Own (refunds row id=1)."]);
    expect(messages("")[0]).toBe(
      "This is forbidden: after.amount > limit, where after.amount is 900 and limit is 500 (refunds row id=1).",
    );
  });

  test("is listed once where it repeats", () => {
    const rules = "policies: [{ forEach: [1, 2, 3], checks: [{ id: c, forbid: true, message: No }] }]";
    expect(verdictOf(story([refund(1)]), rules).findings).toMatchObject([{ message: "No.", count: 3 }]);
  });

  test("crowds out no other rule's and loses no row, however many there are", () => {
    const calls = Array.from({ length: 500 }, (_, at) => refund(at === 499 ? -1 : 900, at));
    const verdict = verdictOf(
      story(calls),
      policy("{ id: big, forbid: after.amount > limit }, { id: sign, forbid: after.amount < 0 }"),
    );
    const big = verdict.findings.filter(({ rule }) => rule === "big");
    expect([verdict.findings.length, big.length, big.at(-1)?.count]).toEqual([200, 199, 301]);
    expect(new Set(big.flatMap(({ key, moreKeys = [] }) => [key, ...moreKeys].map((row) => row?.id))).size).toBe(499);
    expect(verdictText("run", verdict).split("\n").slice(4)).toEqual([
      "  … and 496 more like it.",
      expect.stringContaining("[sign]"),
    ]);
  });
});
