import { expect, test } from "vitest";
import { call, insert, story } from "../../test/support/judging.js";
import { finderOf } from "./value-search.js";

const HASH = `redacted:${"ab12".repeat(8)}`;
const evidence = story([
  call("refund", [insert("refunds", { id: 7, amount: "25.00", note: "Call Zoë on 555-0100.", card: HASH })], {
    args: {
      customer: { email: "Jo.Ann@example.com" },
      big: "9007199254740993",
      raw: '{"sku":"K9"}',
      city: "東京都港区",
    },
    result: { receipt: "R-1" },
  }),
]);

test.each([
  ["jo.ann@EXAMPLE.com", "customer in the arguments of refund"],
  ["9007199254740993", "big in the arguments of refund"],
  ["k9", "raw in the arguments of refund"],
  ["港区", "city in the arguments of refund"],
  ["25", "amount in a changed row of refunds"],
  ["25.0", "amount in a changed row of refunds"],
  ["ZOË", "note in a changed row of refunds"],
  ["555-0100", "note in a changed row of refunds"],
])("%s is found as %s", (value, where) => expect(finderOf(value)(evidence)).toBe(where));

test.each([
  "amount",
  "email",
  "sku",
  "refunds",
  "ann@example.com",
  "2",
  "250",
  "9007199254740992",
  "redacted",
  HASH,
  ".*",
  "null",
])("%s is a name, a hash or part of another value, and is not found", (value) =>
  expect(finderOf(value)(evidence)).toBeUndefined(),
);
