import { describe, expect, test } from "vitest";
import { rulesOf } from "../../../test/support/judging.js";

const DEPTH = 5000;
const lines = (count, line) => Array.from({ length: count }, (_, at) => line(at)).join("\n");

describe("a flawed file is refused with its line and cause", () => {
  const doubled = lines(30, (at) => `  a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`);
  test.each([
    ["an alias in its own anchor", "let:\n  a: &a {decide: [{else: *a}]}", /:2:26: the alias \*a is inside its own/],
    ["a merge of itself", "let: &a\n  <<: *a", /:2:7: the alias \*a is inside its own/],
    ["an alias with no anchor", "let:\n  a: *b", /:2:6: no anchor &b/],
    ["aliases that double", `let:\n  a0: &a0 [1]\n${doubled}`, /:\d\d:\d+: aliases repeat more than/],
    [
      "deep brackets",
      `let:\n  a: ${"[".repeat(DEPTH)}${"]".repeat(DEPTH)}`,
      /:2:\d+: lists and maps nest more than 100/,
    ],
    ["deep dashes", `let:\n  a:\n    ${"- ".repeat(DEPTH)}1`, /:3:\d+: lists and maps nest more than 100/],
    [
      "depth by aliases",
      `let:\n  a0: &a0 1\n${lines(150, (at) => `  a${at + 1}: &a${at + 1} [*a${at}]`)}`,
      /nest more/,
    ],
    ["a long chain of names", `let:\n${lines(5000, (at) => `  a${at}: a${at + 1}`)}`, /:202:\d+: this ends a chain/],
    ["a repeated key", "let:\n  a: 1\n  a: 2", /:3:3: Map keys must be unique, and "a" is repeated/],
    ["a comma in a call", "let: { a: round(1.5, 2) }", /:1:22: .*a comma ends a value/],
    ["a comma in a number", "let: { a: 1,000 }", /:1:13: .*a comma ends a value/],
    [
      "a comma in a message",
      "policies: [{ checks: [{ id: a, forbid: true, message: Big, refused }] }]",
      /a comma ends/,
    ],
    ["brackets in braces", "let: { a: 1 in [1] }", /put quotes around a value/],
    ["indentation by non-breaking spaces", "contracts:\n  \u00a0refund: {}", /:2:3: .*non-breaking.*U\+00A0/],
    ["one after a colon", "let:\n  a:\u00a01", /:2:3: .*non-breaking/],
    ["one after a name", "readOnly: search\u00a0", /:1:11: .*non-breaking/],
    ["one in an expression", "let:\n  a: 1 +\u00a02", /:2:\d+: not a valid expression.*non-breaking/],
    ["a Markdown fence", "```yaml\nlet: {}\n```", /:1:1: .*Markdown code fence/],
    ["curly quotes", "let:\n  a: “new”", /curly quote/],
    [
      "a check of the run that is to block",
      "policies: [{ checks: [{ id: a, require: true, block: true }] }]",
      /can block/,
    ],
    ["a bad pattern for errors", "errors: [{ matches: (, class: final }]", /:1:21: /],
  ])("%s", (_, text, message) => {
    expect(() => rulesOf(text)).toThrow(message);
  });

  test("only the first problems of very many are listed", () => {
    expect(() => rulesOf(`let:\n${lines(1000, (at) => `  a${at}: b`)}`)).toThrow(/:201:.*\nOnly the first 200 .*$/);
  });
});

test("aliases, merges, a bare key and a non-breaking space in a message all load", () => {
  const { summaries } = rulesOf(`
contracts:
  a: &shared { severity: warning, writes: [{ insert: t, expect: { n: 1, closed_at } }] }
  b: { <<: *shared, severity: critical }
policies:
  - checks:
      - id: c
        require: true
        message: Over 5\u00a0000\u00a0€, and “urgent”
`);
  const written = summaries.filter(({ file }) => file).map(({ id, severity, line }) => [id, severity, line]);
  expect(written).toEqual([
    ["contract.a", "warning", 3],
    ["contract.b", "critical", 4],
    ["c", "error", 7],
  ]);
});
