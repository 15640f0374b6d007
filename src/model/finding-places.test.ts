import { expect, test } from "vitest";
import { changesColumn, placeFindings } from "./finding-places.js";

const write = (call, id, before, after) => ({ call, table: "tickets", op: "update", key: { id }, before, after });
const changes = [
  write("a", 1, { status: "open", note: "" }, { status: "hold", note: "" }),
  write("b", 1, { status: "hold", note: "" }, { status: "solved", note: "" }),
  write("c", 1, { status: "solved", note: "" }, { status: "solved", note: "done" }),
  write("c", 2, { status: "open" }, { status: "solved" }),
];

test.each([
  ["the last write of its column", {}, 1],
  ["its own call's write", { call: "a" }, 0],
  ["the same row under a key that is text", { key: { id: "2" } }, 3],
  ["the last write of its row, where none changed the column", { column: "priority" }, 2],
  ["nothing in another table", { table: "orders" }, -1],
  ["nothing, where the write is missing", { kind: "missing_effect", column: null }, -1],
])("a finding marks %s", (_title, differences, index) => {
  const finding = {
    kind: "wrong_value",
    call: null,
    table: "tickets",
    key: { id: 1 },
    column: "status",
    ...differences,
  };
  expect(placeFindings([finding], changes).get(finding)).toBe(changes[index]);
});

test("a column that is not known after an update is not shown as changed, and one set to NULL is", () => {
  const change = write("a", 1, { body: "long", owner: "x" }, { owner: null });
  expect(["body", "owner", "constructor"].map((column) => changesColumn(change, column))).toEqual([false, true, false]);
});
