import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { describe, expect, onTestFinished, test } from "vitest";
import { folderWith } from "../../test/support/cli.js";
import { rulesOf } from "../../test/support/judging.js";
import { checkNames } from "./check-names.js";
import { openLiveRules } from "./live-rules.js";

const table = (name, watched = true) => ({
  name,
  key: ["id"],
  watched,
  columns: [{ name: "id" }, { name: "details" }, { name: "status", labels: ["open", "solved"] }],
});
const CATALOG = {
  tables: [table("tickets"), table("acme.invoices"), table("archive.notes", false)],
  tools: [
    { name: "close_ticket", arguments: ["amount", "item", "item.sku", "extra"].map((name) => ({ name })) },
    { name: "hidden", arguments: [] },
  ],
  snapshotTables: ["tickets2"],
  capturedTables: ["cases"],
};
const on = (name, check = "require: true") => `policies: [{ for: ${name}, checks: [{ id: a, ${check} }] }]`;
const ofCall = (tool, test) => `policies: [{ forCalls: ${tool}, checks: [{ id: a, forbid: "${test}" }] }]`;

describe("names", () => {
  test.each([
    [on("ticket"), "missing", 'unknown table "ticket". Did you mean "tickets"?'],
    [on("invoice"), "missing", 'Did you mean "invoices"?'],
    [on("cases"), "missing", 'unknown table "cases"'],
    ["let: { a: { all: zendesk_users, where: {} } }", "missing", 'unknown table "zendesk_users"'],
    [on("invoices", "require: has(after.staus)"), "missing", 'invoices has no column "staus". Did you mean "status"?'],
    [on("tickets", "expect: { status: [open, solvd] }"), "mistyped", 'no value "solvd". Did you mean "solved"?'],
    ["contracts: { close_tiket: {} }", "mistyped", 'Did you mean "close_ticket"?'],
    [ofCall("close_ticket", "args.ammount > 1"), "mistyped", 'argument "ammount". Did you mean "amount"?'],
    ["contracts: { send_parcel: {} }", "unseen", 'no call of a tool "send_parcel"'],
    [on("zendesk_users"), "unseen", "no snapshot of it has been posted yet"],
    [on("crm.tickets"), "unseen", 'Did you mean "tickets"?'],
    [on("notes"), "unseen", 'Did you mean "archive.notes"?'],
  ])("%s is %s", (text, grade, message) => {
    expect(checkNames(rulesOf(text), CATALOG)).toMatchObject({
      ...{ missing: [], mistyped: [], unseen: [] },
      [grade]: [{ line: 1, message: expect.stringContaining(message) }],
    });
  });

  test.each([
    on("invoices", "expect: { status: [open] }"),
    on("tickets", "expect: { details.address.city: [Oslo] }"),
    "tables: { tickets: { ignore: ['stat*'] }, 'audit_*': { ignore: true } }",
    on("public.tickets"),
    on("tickets2", "require: has(after.anything)"),
    ofCall("close_ticket", "has(args.amounts) && args.amounts > 1"),
    ofCall("hidden", "args.anything > 1"),
    ofCall("close_ticket", "args.extra.anything > 1"),
  ])("%s is legal", (text) => {
    expect(checkNames(rulesOf(text), CATALOG)).toEqual({ missing: [], mistyped: [], unseen: [] });
  });
});

test("a database that does not answer holds up an edit only for a while", async () => {
  const dir = folderWith({ "a.yaml": on("tickets") });
  const live = await openLiveRules(dir, pino({ level: "silent" }), async () => {}, 5);
  onTestFinished(() => live.stop());
  let reachable = true;
  const root = { oid: 1, key: ["id"], columns: [{ name: "id" }] };
  const catalog = async () => {
    if (!reachable) throw new Error("ECONNREFUSED");
    return { tables: new Map([["tickets", { name: "tickets", root, selected: true }]]) };
  };
  const database = { script: async () => {}, query: async () => [{ types: [], attributes: [] }] };
  const none = async () => new Map();
  live.checkAgainst({ databases: () => [{ catalog, database }], tools: none, tables: none });

  writeFileSync(join(dir, "a.yaml"), on("ticket"));
  await expect.poll(() => live.reloadError).toContain('a.yaml:1:19: unknown table "ticket"');
  reachable = false;
  await expect.poll(() => live.current.files[0].text).toBe(on("ticket"));
  await expect.poll(() => live.problems).toMatchObject([{ file: "a.yaml", line: 1 }]);
});
