import fc from "fast-check";
import { expect, test } from "vitest";
import { call, gist, insert, story, update, verdictOf } from "../../../test/support/judging.js";
import { foldChanges } from "./net-changes.js";
import { applyChanges, rowSelector, selectRows } from "./rows.js";

/** As capture has it: the key is the new one. */
const move = (row, id) => ({ ...update("seats", row, { id }), key: { id } });
const [ana, bo] = [
  { id: 1, who: "ana" },
  { id: 2, who: "bo" },
];
const swap = [move(ana, 2), move(bo, 1)];

test("both rows of a swap of keys are judged", () => {
  const rules = "policies: [{ for: seats, checks: [{ id: stays, expect: { who: before.who } }] }]";
  const { findings } = verdictOf(story([call("swap", swap)]), rules);
  expect(findings.map(({ key, expected, actual }) => [key.id, expected, actual])).toEqual([
    [1, "ana", "bo"],
    [2, "bo", "ana"],
  ]);
});

test("an expectation may give a swap as changes of key", () => {
  expect(gist(verdictOf(story([call("swap", swap)], { expectation: { changes: swap } })))).toEqual(["pass"]);
  expect(verdictOf(story([call("swap", [])], { expectation: { changes: swap } })).verdict).toBe("fail");
});

test("any rotation of keys, in any order and among other writes, folds to the difference of the two states", () => {
  const statement = fc.record({
    order: fc.shuffledSubarray([0, 1, 2, 3, 4], { minLength: 5 }),
    keys: fc.shuffledSubarray([1, 2, 3, 4, 5, 6, 7], { minLength: 5 }),
    renamed: fc.option(fc.nat(4)),
  });
  const property = fc.property(fc.array(statement, { minLength: 1, maxLength: 3 }), (statements) => {
    const start = [1, 2, 3, 4, 5].map((id) => ({ id, who: `person ${id}` }));
    const rows = [...start];
    const changes = statements.flatMap(({ order, keys, renamed }, commit) =>
      order.map((place, step) => {
        const before = rows[place];
        rows[place] = { id: keys[place], who: before.who + (place === renamed ? "!" : "") };
        const position = `${commit}:${step}`;
        return {
          table: "seats",
          op: "update",
          key: { id: keys[place] },
          before,
          after: rows[place],
          position,
          call: "c",
        };
      }),
    );
    const net = foldChanges(changes);
    for (const id of [1, 2, 3, 4, 5, 6, 7]) {
      const [before, after] = [start, rows].map((state) => state.find((row) => row.id === id) ?? null);
      const folded = net.find(({ key }) => key.id === id) ?? { before: null, after: null, contested: [] };
      expect(folded).toMatchObject({ before, after, contested: [] });
    }
    expect(new Set(applyChanges(start, "seats", changes))).toEqual(new Set(rows));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a row that someone else changed after its move is still one row", () => {
  const calls = [call("move", [move(ana, 3)]), call("note", [update("seats", { id: 3, who: "cy" }, { n: 1 })])];
  expect(foldChanges(story(calls).changes).at(-1)).toMatchObject({ op: "insert", key: { id: 3 }, contested: ["who"] });
});

test("a column that an update's new image lacks was written, and is not known", () => {
  const unread = { ...update("seats", ana, {}), after: { id: 1 } };
  const { changes } = story([call("set", [unread])]);
  expect(foldChanges(changes, { seats: {} })).toMatchObject([{ changed: ["who"], after: { id: 1 } }]);
  expect(foldChanges(changes)[0].changed).toEqual([]);
});

test("a numeric that is written back with fewer zeros has not changed, and a text has", () => {
  const { changes } = story([call("save", [update("t", { id: 1, a: "10.10", b: "10.10" }, { a: "10.1", b: "10.1" })])]);
  expect(foldChanges(changes, { t: { a: { name: "numeric" }, b: { name: "text" } } })[0].changed).toEqual(["b"]);
  expect(foldChanges(changes)[0].changed).toEqual(["a", "b"]);
});

test("indexed lookups give what a pass over all rows gives", () => {
  const value = fc.constantFrom(1, "1", "1.0", 2, "a", null);
  const rows = fc.array(fc.record({ a: value, b: value }, { requiredKeys: [] }));
  const where = fc.record({ a: fc.array(value), b: fc.array(value) }, { requiredKeys: [] });
  const property = fc.property(rows, where, (all, wanted) => {
    expect(rowSelector(all)(wanted)).toEqual(selectRows(all, wanted));
  });
  fc.assert(property, { seed: 1 });
});

test("thousands of lookups at a call stay within the steps of a run", () => {
  const rows = Array.from({ length: 1500 }, (_, id) => ({ id, n: 0 }));
  const calls = rows.map((row) => call("add", [insert("seats", row)], { args: { id: row.id } }));
  const rules = `contracts:
  add:
    let: { last: { one: seats, where: { id: args.id - 1 }, at: call } }
    writes: [{ insert: seats }]
    checks: [{ id: in-turn, require: args.id == 0 || last.n == 0 }]`;
  expect(gist(verdictOf(story(calls), rules))).toEqual(["pass"]);
});
