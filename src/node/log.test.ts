import { pino } from "pino";
import { expect, test } from "vitest";
import { withoutValues } from "./log.js";

const SECRET = "ann@example.com";
const thrownBy = (work) => {
  try {
    work();
  } catch (error) {
    return error;
  }
};

function logged(level, fields) {
  const lines = [];
  withoutValues(pino({ level }, { write: (line) => lines.push(line) }))
    .child({ source: "main" })
    .error(fields, "it failed");
  return lines.join("");
}

const duplicate = Object.assign(new Error('duplicate key value violates unique constraint "users_email_key"'), {
  code: "23505",
  detail: `Key (email)=(${SECRET}) already exists.`,
  params: [SECRET],
});

test.each([
  ["a database error's detail", { err: duplicate }],
  ["a cause's quotation", { err: new Error("cannot read", { cause: thrownBy(() => JSON.parse(SECRET)) }) }],
  ["a trigger's exception", { err: Object.assign(new Error(`no credit\n    at ${SECRET}`), { code: "P0001" }) }],
  ["a parser's quotation", { err: thrownBy(() => JSON.parse(SECRET)) }],
  ["a conversion's", { err: thrownBy(() => BigInt(SECRET)) }],
  ["an error's text alone", { problem: `cannot read: invalid input syntax for type integer: "${SECRET}"` }],
])("%s is logged only at debug", (_, fields) => {
  expect(logged("info", fields)).not.toContain(SECRET);
  expect(logged("debug", fields)).toContain(SECRET);
});

test("an error keeps what names its cause", () => {
  expect(JSON.parse(logged("info", { err: duplicate })).err).toMatchObject({
    code: "23505",
    message: duplicate.message,
    stack: expect.stringContaining("log.test.ts"),
  });
});
