import { expect, test } from "vitest";
import { versionsOfRules } from "./rule-versions.js";

const TEXT = `
let: { cap: limit * 2, limit: 5, unused: 1 }
functions: { "fee(x)": x / 10 }
tables: { refunds: { ignore: [seen] } }
contracts:
  refund:
    writes: [{ insert: refunds, copy: args }]
    checks: [{ id: said, require: result.ok }]
policies:
  - for: orders
    when: op == "insert"
    let: { total: after.a + after.b }
    checks:
      - { id: capped, forbid: total > cap }
      - { id: fees, expect: { fee: fee(after.a) } }
`;
const versions = (text, path = "a.yaml") => versionsOfRules([{ path, text }]);

test.each([
  ["policies:", "# A comment.\n\npolicies:", []],
  ["{ id: capped, forbid: total > cap }", '{ forbid: "total > cap", id: capped }', []],
  ["unused: 1", "unused: 2", []],
  ["total > cap", "total >= cap", ["capped"]],
  ["id: capped", "id: capped, shadow: true", ["capped"]],
  ["limit: 5", "limit: 6", ["capped"]],
  ["after.a + after.b", "after.a", ["capped"]],
  ["x / 10", "x / 20", ["fees"]],
  ['"insert"', '"update"', ["capped", "fees"]],
  ["result.ok", "result.done", ["said"]],
  ["copy: args", "copy: result", ["contract.refund"]],
  ["[seen]", "[seen, sent]", ["contract.refund"]],
  ["policies:", "builtins: { retry-loop: { tries: 2 } }\npolicies:", ["builtin.retry-loop"]],
  ["policies:", "agents: [support]\npolicies:", ["contract.refund", "said", "capped", "fees"]],
])("%s, edited to %j, gives a new version of %j", (from, to, changed) => {
  const [before, after] = [versions(TEXT), versions(TEXT.replace(from, to), "moved.yaml")];
  expect([...after.keys()].filter((id) => after.get(id) !== before.get(id))).toEqual(changed);
});
