import fc from "fast-check";
import { expect, test } from "vitest";
import { createRedactor } from "./redact.js";
import { RedactSettings } from "./settings.js";

const redactorOf = (settings) => createRedactor(RedactSettings.parse(settings));
const settings = {
  key: "a secret of some length",
  dropColumns: { "*": ["password"] },
  hashColumns: { customers: ["email", "pin"] },
  hashArgs: { save: ["email", "pin", "contacts.*.phone"] },
  hashResults: { find: ["rows.email"] },
};
const redactor = redactorOf(settings);
const hashed = (email) => redactor.row("customers", { email }).email;
const spanOf = (rest) => ({ traceId: "t", spanId: "s", startMs: 0, endMs: 1, ...rest });
const callOf = (call) => redactor.span(spanOf({ call: { tool: "save", ok: true, ...call } })).call;

test("with nothing set, evidence is handed back untouched", () => {
  const [row, span] = [{ id: 1 }, spanOf({})];
  expect(redactorOf({}).row("customers", row)).toBe(row);
  expect(redactorOf({}).span(span)).toBe(span);
});

test("hashing needs a key, and dropping does not", () => {
  expect(() => redactorOf({ hashArgs: { save: ["email"] } })).toThrow("need redact.key");
  expect(() => redactorOf({ ...settings, hashArgs: { save: ["$.contacts[0]"] } })).toThrow("expected a path");
  expect(redactorOf({ dropColumns: { users: ["a"] } }).row("users", { a: 1, b: 2 })).toEqual({ b: 2 });
});

test("columns are dropped or hashed in any schema, and NULL stays NULL", () => {
  const row = { id: 1, email: "ann@example.com", pin: null, password: "x" };
  const email = expect.stringMatching(/^redacted:[0-9a-f]{32}$/);
  expect(redactor.row("tenant.customers", row)).toEqual({ id: 1, email, pin: null });
  expect(redactor.row("constructor", row)).toEqual({ id: 1, email: "ann@example.com", pin: null });
  expect(redactorOf({ ...settings, key: "another secret, as long" }).row("customers", row).email).not.toBe(
    hashed(row.email),
  );
});

test("an argument equals the column that it was written to, and no other", () => {
  expect(callOf({ args: { pin: 7 } }).args.pin).toBe(hashed("7"));
  expect([hashed("10.10"), hashed("100.00")]).toEqual([hashed(10.1), hashed(100)]);
  expect(new Set([7, "007", 70, "7a"].map(hashed)).size).toBe(4);
});

test("paths reach into lists", () => {
  const { args } = callOf({ args: { contacts: [{ phone: "555-0100", kind: "home" }] } });
  expect(args).toEqual({ contacts: [{ phone: hashed("555-0100"), kind: "home" }] });
  expect(callOf({ tool: "find", result: { rows: [{ email: "a@b.c" }] } }).result.rows).toEqual([
    { email: hashed("a@b.c") },
  ]);
});

test("arguments that were cut short are hashed whole", () => {
  expect(callOf({ args: '{"email":"ann@exam' }).args).toMatch(/^redacted:\w+$/);
});

test("a hidden argument is not repeated by the rest of its span", () => {
  const email = "Ann+1@example.com";
  const args = { email, pin: 7 };
  const result = { id: 7, pin: 7, to: email, [email]: `Sent to ${email.toLowerCase()}.` };
  const call = { tool: "save", ok: false, args, result, error: `GET /users/${encodeURIComponent(email)} failed` };
  const given = spanOf({ call, reply: `Mailed ${email}`, announces: [{ tool: "save", args }] });
  const span = redactor.span(given);
  expect(JSON.stringify(span)).not.toContain("example");
  expect(span.call.result).toMatchObject({ id: 7, pin: hashed(7), to: hashed(email) });
  expect(given.call.args.email).toBe(email);
});

test("an expectation is treated like the columns that it names", () => {
  const row = { email: "ann@example.com", password: "x" };
  const expectation = { changes: [{ table: "customers", op: "update", key: row, before: null, after: row }] };
  const [change] = redactor.span(spanOf({ expectation })).expectation.changes;
  expect(change).toMatchObject({ key: { email: hashed(row.email) }, before: null });
  expect(change.after).toEqual(redactor.row("customers", row));
});

test("replies can be dropped", () => {
  expect(redactorOf({ dropReplies: true }).span(spanOf({ reply: "Hello Ann" }))).toEqual(spanOf({}));
});

test("any value hashes alike as argument and column, and only once", () => {
  const property = fc.property(fc.jsonValue(), fc.jsonValue(), (email, result) => {
    const { args } = callOf({ args: { email }, result });
    expect(args.email).toEqual(hashed(email));
    expect(hashed(args.email)).toEqual(args.email);
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
});

test("what is sent for verification is redacted like the run's spans", () => {
  const settings = { key: "a secret of some length", hashArgs: { save: ["name"] }, textPatterns: ["\\d{4}"] };
  const own = createRedactor(RedactSettings.parse(settings));
  const { traceId } = own.span(spanOf({ call: { tool: "save", ok: true, args: { name: "Ana Lima" } } }));
  const request = { traceId, reply: "Saved Ana Lima.", messages: [{ role: "user", text: "PIN 1234", afterCalls: 0 }] };
  expect(own.verifyRequest(request)).toMatchObject({
    reply: expect.stringMatching(/^Saved redacted:\w{32}\.$/),
    messages: [{ text: expect.stringMatching(/^PIN redacted:\w{32}$/) }],
  });
  expect(createRedactor(RedactSettings.parse({ dropReplies: true })).verifyRequest(request).reply).toBeUndefined();
});

test("the gate's findings quote no hashed or dropped column", () => {
  const own = createRedactor(RedactSettings.parse({ dropColumns: { users: ["email"] } }));
  const finding = (column, actual) => ({
    rule: "r",
    table: "users",
    key: { id: 1 },
    column,
    actual,
    message: `It is ${actual}.`,
  });
  const gate = { outcome: "blocked", findings: [finding("email", "ana@example.com"), finding("tier", "gold")] };
  const { call } = own.span(spanOf({ call: { tool: "save", ok: false, error: "It is ana@example.com.", gate } }));
  expect(JSON.stringify(call)).not.toContain("ana@");
  expect(call.gate.findings[1]).toEqual(gate.findings[1]);
});
