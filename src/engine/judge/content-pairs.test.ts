import fc from "fast-check";
import { expect, test } from "vitest";
import { pairByContent } from "./content-pairs.js";

/** A description and a row are both maps. It counts how often one is held against the other. */
function paired(wants, rows) {
  let comparisons = 0;
  const distance = (want, got) => {
    comparisons++;
    return Object.keys(want).filter((column) => column in got && got[column] !== want[column]).length;
  };
  const owners = pairByContent(wants, rows, {
    keyOf: (got, column) => got[column],
    keysOf: (want) => new Map(Object.entries(want)),
    fits: (want, got) => distance(want, got) === 0,
    distance,
    contentOf: (want) => JSON.stringify(want),
  });
  return { comparisons, distances: [...owners].map(([got, want]) => distance(want, got)) };
}

const COUNT = 3000;
const many = (make, length = COUNT) => Array.from({ length }, (_, n) => make(String(n), n));

test.each([
  ["all differ", many((a) => ({ a })), many((a) => ({ a })).reverse(), 0],
  ["all are the same", many(() => ({ a: "x" })), many(() => ({ a: "x" })), 0],
  ["half are missing", many(() => ({ a: "x" })), many(() => ({ a: "x" }), COUNT / 2), 0],
  ["a column is not known", many((a) => ({ a, b: a })), many((a) => ({ a })).reverse(), 0],
  ["every row has a wrong value", many((a) => ({ a, b: "x" })), many((a) => ({ a, b: "y" })).reverse(), 1],
])("the work grows with the number of rows where %s", (_, wants, rows, distance) => {
  const { comparisons, distances } = paired(wants, rows);
  expect(distances).toEqual(rows.map(() => distance));
  expect(comparisons).toBeLessThan(40 * COUNT);
});

test("as many descriptions get a row that fits as in the best of all pairings", () => {
  const maps = fc.array(fc.dictionary(fc.constantFrom("a", "b", "c"), fc.constantFrom("x", "y")), { maxLength: 6 });
  const fits = (want, got) => Object.keys(want).every((column) => (got[column] ?? want[column]) === want[column]);
  const best = ([want, ...wants], rows) =>
    want
      ? Math.max(
          best(wants, rows),
          ...rows.map((got, at) => (fits(want, got) ? 1 + best(wants, rows.toSpliced(at, 1)) : 0)),
        )
      : 0;
  const property = fc.property(maps, maps, (wants, rows) => {
    expect(paired(wants, rows).distances.filter((distance) => distance === 0)).toHaveLength(best(wants, rows));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
