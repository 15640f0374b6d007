import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { call, gist, insert, remove, story, update, verdictOf } from "../../../test/support/judging.js";

const row = { id: 1, status: "open", tags: ["a", "b"], total: "10.10" };
const judged = (changes, expected, options = {}) =>
  gist(
    verdictOf(
      story(
        changes.map((change) => call("write", [change])),
        { expectation: { changes: expected, ...options } },
      ),
    ),
  );

describe("the benchmark's meaning", () => {
  const exact = { exact: true };

  test("a row inserted and deleted again, or updated and put back, is no change", () => {
    const solved = update("t", row, { status: "solved" });
    const changes = [insert("u", row), remove("u", row), solved, update("t", solved.after, { status: "open" })];
    expect(judged(changes, [], exact)).toEqual(["pass"]);
  });

  test("lists of scalars are unordered at any depth, and lists of maps are not", () => {
    const expected = [insert("t", { id: 1, data: [{ codes: [1, 2] }, { codes: [] }] })];
    expect(judged([insert("t", { id: 1, data: [{ codes: [2, 1] }, { codes: [] }] })], expected, exact)).toEqual([
      "pass",
    ]);
    expect(judged([insert("t", { id: 1, data: [{ codes: [] }, { codes: [1, 2] }] })], expected, exact)[0]).toBe("fail");
    expect(judged([update("t", row, { tags: ["b", "a"] })], [], exact)).toEqual(["pass"]);
  });

  test("text compares as text", () => {
    expect(judged([insert("t", { ...row, total: "10.1" })], [insert("t", row)], exact)).toEqual([
      "fail",
      "wrong_value total",
    ]);
  });

  test("a change of key is a delete and an insert", () => {
    const expected = [remove("t", row), insert("t", { ...row, id: 2 })];
    expect(judged([update("t", row, { id: 2 })], expected, exact)).toEqual(["pass"]);
  });

  test("ignored columns neither differ nor make a change", () => {
    const options = { exact: true, ignore: { t: ["status"] } };
    expect(judged([update("t", row, { status: "x" })], [], options)).toEqual(["pass"]);
    expect(judged([], [update("t", row, { status: "x" })], options)).toEqual(["pass"]);
  });

  test("any series of writes passes just when it ends in the expected state", () => {
    const steps = fc.array(fc.tuple(fc.nat(2), fc.option(fc.nat(1))), { maxLength: 6 });
    const start = () => new Map([[0, { id: 0, n: 0 }]]);
    const changeOf = (before, after) =>
      !before ? insert("t", after) : after ? update("t", before, after) : remove("t", before);
    const play = (series) => {
      const state = start();
      const changes = series.flatMap(([id, n]) => {
        const [before, after] = [state.get(id), n === null ? undefined : { id, n }];
        state.set(id, after);
        return before || after ? [changeOf(before, after)] : [];
      });
      return { changes, end: [0, 1, 2].map((id) => state.get(id)) };
    };
    const property = fc.property(steps, steps, (ran, wanted) => {
      const [run, golden] = [play(ran), play(wanted)];
      const expected = golden.end.flatMap((after, id) =>
        after?.n === start().get(id)?.n ? [] : [changeOf(start().get(id), after)],
      );
      const same = JSON.stringify(run.end) === JSON.stringify(golden.end);
      expect(judged(run.changes, expected, exact)[0]).toBe(same ? "pass" : "fail");
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe("an application's expectation", () => {
  const wanted = (after) => ({ table: "t", op: "insert", after });

  test("names only the columns that matter, and reads numbers as numbers", () => {
    expect(judged([insert("t", row)], [wanted({ total: 10.1 })])).toEqual(["pass"]);
  });

  test("takes a list in another order only where the column is declared unordered", () => {
    const expected = [wanted({ tags: ["b", "a"] })];
    expect(judged([insert("t", row)], expected)).toEqual(["fail", "wrong_value tags"]);
    expect(judged([insert("t", row)], expected, { unordered: { t: ["tags"] } })).toEqual(["pass"]);
  });

  test("fails on every expected row and more besides, and names the extras", () => {
    const evidence = story([call("write", [insert("t", row), insert("other", { id: 9 })])], {
      expectation: { changes: [wanted({})] },
    });
    expect(verdictOf(evidence)).toMatchObject({
      verdict: "fail",
      findings: [{ kind: "extra_effect", table: "other", key: { id: 9 } }],
    });
  });

  test("fails when the row was there before and nothing was written", () => {
    expect(judged([update("t", row, {})], [wanted({ status: "open" })])).toEqual(["fail", "missing_effect"]);
  });

  test("pairs inserts by content even when a loose description fits both", () => {
    const changes = [insert("t", row), insert("t", { ...row, id: 2, total: "5" })];
    expect(judged(changes, [wanted({ status: "open" }), wanted({ total: 10.1 })])).toEqual(["pass"]);
    expect(judged([insert("t", row)], [insert("t", { ...row, id: 77 })], { matchInserts: "content" })).toEqual([
      "pass",
    ]);
  });

  test("is inconclusive on a column that someone else wrote in between, and only on that", () => {
    const changes = [
      update("t", row, { status: "hold" }),
      update("t", { ...row, status: "hold", total: "3" }, { status: "solved" }),
    ];
    const expected = (after) => [{ table: "t", op: "update", key: { id: "1" }, after }];
    expect(judged(changes, expected({ status: "solved" }))).toEqual(["pass"]);
    expect(judged(changes, expected({ total: 3 }))).toEqual(["inconclusive"]);
  });
});
