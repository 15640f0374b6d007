import { describe, expect, test } from "vitest";
import { call, gist, insert, remove, story, update, verdictOf } from "../../../test/support/judging.js";

// A pass over all rows for each item would take 16 million comparisons, and more steps than a run has.
const items = Array.from({ length: 4000 }, (_, at) => ({ sku: `sku-${at}`, count: at % 7 }));
const rowsOf = (list) => list.map((item, id) => insert("lines", { id, ...item })).reverse();
const contract = (terms) => `contracts: { add: { writes: [{ forEach: args.items, ${terms} }] } }`;
const COPY = contract("insert: lines, copy: item");
const added = (changes, list: object[] = items) => story([call("add", changes, { args: { items: list } })]);
const total = ({ findings }) => findings.reduce((sum, { count = 1 }) => sum + count, 0);

describe("a call with 4,000 items", () => {
  test.each([
    "insert: lines, copy: item",
    "insert: lines, where: { sku: item.sku }, expect: { count: item.count }",
    "upsert: lines, expect: { sku: item.sku, count: { atLeast: item.count } }",
  ])("passes under %s", (terms) => {
    expect(gist(verdictOf(added(rowsOf(items)), contract(terms)))).toEqual(["pass"]);
  });

  test("passes where all are the same", () => {
    const same = items.map(() => items[0]);
    expect(gist(verdictOf(added(rowsOf(same), same), COPY))).toEqual(["pass"]);
  });

  test("passes where the column spells each value another way", () => {
    const asked = items.map((_, at) => ({ sku: `ABCDEF00-0000-4000-8000-${String(at).padStart(12, "0")}` }));
    const evidence = added(rowsOf(asked.map(({ sku }) => ({ sku: sku.toLowerCase() }))), asked);
    evidence.columns = { lines: { id: { name: "int4" }, sku: { name: "uuid" } } };
    expect(gist(verdictOf(evidence, COPY))).toEqual(["pass"]);
  });

  test("passes where one write picks them all", () => {
    const rules = "contracts: { add: { writes: [{ delete: lines, many: true, where: { id: args.items } }] } }";
    const ids = items.map((_, id) => id);
    expect(
      gist(
        verdictOf(
          story([
            call(
              "add",
              ids.map((id) => remove("lines", { id })),
              { args: { items: ids } },
            ),
          ]),
          rules,
        ),
      ),
    ).toEqual(["pass"]);
  });

  test("has one finding for one lost row and one for one wrong row", () => {
    const written = items.with(9, { sku: "sku-9", count: 99 }).toSpliced(5, 1);
    const { findings } = verdictOf(added(rowsOf(written)), COPY);
    expect(findings).toMatchObject([{ kind: "missing_effect" }, { column: "count", expected: 2, actual: 99 }]);
  });

  test("fails on each row where each is wrong", () => {
    const verdict = verdictOf(added(rowsOf(items.map((item) => ({ ...item, count: 99 })))), COPY);
    expect([verdict.verdict, verdict.reasons, total(verdict)]).toEqual(["fail", [], 4000]);
  });
});

test("an item that says less does not take the row of one that says more", () => {
  const rows = [insert("lines", { id: 1, sku: "a", note: "gift" }), insert("lines", { id: 2, sku: "a", note: null })];
  expect(gist(verdictOf(added(rows, [{ sku: "a" }, { sku: "a", note: "gift" }]), COPY))).toEqual(["pass"]);
});

describe("running out of steps blames no row", () => {
  const ENDLESS = "range(9999).all(a, range(9999).all(b, true))";

  test("of the items after the one that took too many", () => {
    const list = items.slice(0, 3);
    const rules = contract(`insert: lines, copy: item, when: 'item.count > 0 || ${ENDLESS}'`);
    expect(gist(verdictOf(added(rowsOf(list), list), rules))).toEqual(["inconclusive"]);
  });

  test("once the whole run has had its share", () => {
    const list = items.slice(0, 400);
    const rules = contract(
      "insert: lines, expect: { sku: 'size(range(9999) + range(9999) + range(9999)) > 0 ? item.sku : null' }",
    );
    const verdict = verdictOf(added(rowsOf(list), list), rules);
    expect(verdict).toMatchObject({
      verdict: "inconclusive",
      findings: [{ rule: "builtin.too-large", severity: "warning" }],
      reasons: [expect.stringContaining("too large for the rules")],
    });
  });

  test("of a wrong value that a later call may have put right", () => {
    const rules = `contracts: { set: { writes: [{ update: t, expect: { n: 'args.slow && ${ENDLESS} ? 0 : args.n' } }] } }`;
    const set = (from, to, slow) => call("set", [update("t", { id: 1, n: from }, { n: to })], { args: { n: 5, slow } });
    expect(gist(verdictOf(story([set(0, 9, false), set(9, 5, true)]), rules))).toEqual(["inconclusive"]);
  });
});
