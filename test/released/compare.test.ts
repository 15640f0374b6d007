// The other tests here expect empty lists, so these show that the comparisons do see a break.
import { expect, test } from "vitest";
import { apiBreaks, lost, schemaBreaks } from "./compare.js";

test("added fields and items lose nothing, and changed, dropped or reordered ones do", () => {
  const old = { items: [{ id: 1, note: null }, { id: 2 }] };
  expect(lost(old, { items: [{ id: 0 }, { id: 1, note: null, more: 1 }, { id: 2 }], more: 1 })).toEqual([]);
  expect(lost(old, { items: [{ id: 1 }, { id: 2 }] })).toEqual([".items[0].note: was null, is undefined"]);
  expect(lost(old, { items: [{ id: 1, note: null }] })).toEqual(['.items[1]: was {"id":2}, is undefined']);
  expect(lost([1, 2], [2, 1])).toEqual(["[1]: was 2, is undefined"]);
});

test("a schema may grow, and may not drop a field or a choice, or change what is required", () => {
  const old = { properties: { a: { enum: ["x", "y"] }, b: {} }, required: ["a"] };
  const grown = { properties: { a: { enum: ["x", "y", "z"] }, b: {}, c: { required: ["d"] } }, required: ["a"] };
  const broken = { properties: { a: { enum: ["x"] }, c: {} }, required: ["c"] };
  expect(schemaBreaks("input", old, grown)).toEqual([]);
  expect(schemaBreaks("input", old, broken)).toEqual(["gone: .a = y", "gone: .b", "newly required: .c"]);
  expect(schemaBreaks("output", old, broken)).toEqual(["gone: .a = y", "gone: .b", "not always given: .a"]);
});

test("a route may not go, change its role, or lose a field of its reply", () => {
  const api = (role: string, properties: object) => {
    const responses = { 200: { content: { "application/json": { schema: { $ref: "#/reply" } } } } };
    const get = { description: `Needs the role \`${role}\`.`, parameters: [], responses };
    return { paths: { "/runs": { get } }, reply: { properties } };
  };
  expect(apiBreaks(api("viewer", { id: {} }), { paths: {} })).toEqual(["get /runs is gone"]);
  expect(apiBreaks(api("viewer", { id: {} }), api("admin", {}))).toEqual([
    'get /runs: role: was "viewer", is "admin"',
    "get /runs: gone: .id",
  ]);
});
