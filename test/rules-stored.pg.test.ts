import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folderWith, writewatch } from "./support/cli.js";
import { needPostgres } from "./support/postgres.js";
import { runLike, send, trace, watchedNode } from "./support/story.js";

const LOOKING_UP = `policies:
  - for: refunds
    let:
      others: { all: refunds, where: { amount: after.amount } }
    checks: [{ id: alone, require: size(others) == 1 }]`;

describe.skipIf(!(await needPostgres("rules and stored runs")))("rules and stored runs", () => {
  test("a draft from stored runs is checked against the database, and backtested with no effect", async () => {
    const node = await watchedNode("CREATE TABLE refunds (id int PRIMARY KEY, amount numeric(9, 2))");
    const refund = async (id, committed) => {
      const turn = trace();
      const call = turn.call("refund", { amount: id }, { result: { refund_id: id } });
      await node.database.script(`BEGIN; ${call.mark}; INSERT INTO refunds VALUES (${id}, ${committed}); COMMIT`);
      await send(node, [call, turn.end()]);
      await runLike(node, turn.traceId, { verdict: "unchecked" });
      return turn.traceId;
    };
    const cwd = folderWith({
      "looking-up.yaml": LOOKING_UP,
      "typo.yaml": LOOKING_UP.replace("after.amount", "after.amont"),
    });
    const rules = (...args) => writewatch(["rules", ...args], { cwd });
    await Promise.all([1, 2, 3].map((id) => refund(id, id)));

    expect(await rules("suggest", "--url", node.url, "--out", "draft")).toMatchObject({ status: 0 });
    const wrong = await refund(4, 40);
    const [checked, byUrl, byStore, lookedUp, lacking] = await Promise.all([
      rules("check", "draft", "typo.yaml", "--database-url", node.databaseUrl),
      rules("backtest", "draft", "--url", node.url, "--format", "jsonl"),
      rules("backtest", "draft", "--store-url", node.settings.storeUrl, "--format", "jsonl"),
      rules("backtest", "looking-up.yaml", "--url", node.url, "--limit", "1"),
      rules("backtest", "looking-up.yaml", "--store-url", node.settings.storeUrl, "--limit", "1"),
    ]);

    expect(checked.stdout).toMatch(
      /^draft: 1 rule .*\ntypo.yaml:4:\d+: refunds has no column "amont". Did you mean "amount"/,
    );
    expect(byUrl.stderr).toContain("4 runs judged, 4 would change.\n  unchecked -> fail: 1\n  unchecked -> pass: 3");
    expect(JSON.parse(byUrl.stdout.split("\n")[0])).toMatchObject({
      id: wrong,
      was: "unchecked",
      findings: [{ column: "amount" }],
    });
    expect(byStore.stdout).toBe(byUrl.stdout);
    expect(lookedUp.stdout).toMatch(/: pass\n {2}Approximate: refunds/);
    expect(lacking.stdout).toMatch(/inconclusive\n.*the stored evidence lacks it/);
    await runLike(node, wrong, { verdict: "unchecked" });
  }, 120_000);

  test("a typo is refused, a migration is told of, and a monitor gives a working folder", async () => {
    const policy = (table, column, value = "hold") =>
      `policies:\n  - for: ${table}\n    checks: [{ id: waits, expect: { ${column}: [${value}] } }]\n`;
    const dir = folderWith({ "a.yaml": policy("tickets", "status") });
    const node = await watchedNode(
      `CREATE TYPE state AS ENUM ('open', 'hold'); CREATE TABLE tickets (id int PRIMARY KEY, status state, email text);
       CREATE SCHEMA acme; CREATE TABLE acme.invoices (id int PRIMARY KEY, status text)`,
      { rules: dir, source: { schemas: ["public", "acme"] }, redact: { dropColumns: { tickets: ["email"] } } },
    );
    const edit = (text, file = "a.yaml") => writeFileSync(join(dir, file), text);
    const page = () => expect.poll(() => node.get("/api/v1/rules"), { timeout: 20_000 });
    const saying = (text) => [expect.objectContaining({ message: expect.stringContaining(text) })];

    edit(policy("ticket", "status"));
    await page().toMatchObject({ reloadError: 'a.yaml:2:10: unknown table "ticket". Did you mean "tickets"?' });
    const turn = trace();
    const call = turn.call("open_ticket", { status: "open" });
    await node.database.script(
      `BEGIN; ${call.mark}; INSERT INTO tickets VALUES (1, 'open', 'ana@example.com'); COMMIT`,
    );
    await send(node, [call, turn.end()]);
    await runLike(node, turn.traceId, { verdict: "fail" });

    const tenant = "  - { for: invoices, checks: [{ id: billed, require: has(after.status) }] }\n";
    edit(`${policy("tickets", "status", "hold, holt")}${tenant}contracts: { open_tiket: {} }`);
    await page().toMatchObject({
      reloadError: null,
      problems: [],
      warnings: [...saying('Did you mean "open_ticket"'), ...saying('no value "holt"')],
    });
    const cwd = folderWith();
    const [byMonitor, byVariable, init] = await Promise.all([
      writewatch(["rules", "check", dir, "--url", node.url]),
      writewatch(["rules", "check", dir], { env: { WRITEWATCH_DATABASE_URL: node.databaseUrl } }),
      writewatch(["rules", "init", "--url", node.url], { cwd }),
    ]);
    expect(byMonitor).toMatchObject({ status: 1, stdout: expect.stringMatching(/"holt".*"open_tiket"/s) });
    expect(byVariable).toMatchObject({ status: 1, stdout: expect.stringContaining('"holt"') });
    expect(init.status).toBe(0);
    const read = (path) => readFileSync(join(cwd, "writewatch-rules", path), "utf8");
    expect(read("tools/open_ticket.md")).toContain('insert tickets row id=1: {"id":1,"status":"open"}');
    expect(read("tables.md")).toContain("one of open, hold");

    await node.database.script("ALTER TABLE tickets RENAME status TO state");
    await page().toMatchObject({ problems: saying('tickets has no column "status"') });
    // The loss does not hold up an edit of something else.
    edit("readOnly: [open_ticket]", "b.yaml");
    await expect.poll(() => node.rules.current.files.length, { timeout: 20_000 }).toBe(2);
    edit(policy("tickets", "state"));
    await page().toMatchObject({ reloadError: null, problems: [], warnings: [] });
  }, 120_000);

  test("a monitor starts with a typo and pages, and a table of snapshots is no typo", async () => {
    const policy = (table) => `policies: [{ for: ${table}, checks: [{ id: ${table}, require: true }] }]`;
    const rules = folderWith({ "a.yaml": policy("ticket"), "b.yaml": policy("crm_contacts") });
    const node = await watchedNode("CREATE TABLE tickets (id int PRIMARY KEY)", { rules });
    const polled = (path) => expect.poll(() => node.get(path), { timeout: 30_000 });
    await polled("/api/v1/rules").toMatchObject({ problems: [{ file: "a.yaml" }], warnings: [{ file: "b.yaml" }] });

    const turn = trace();
    const call = turn.call("add_contact");
    const row = { key: { id: 1 }, before: null, after: { id: 1 }, takenAtMs: Date.now() };
    await fetch(`${node.url}/api/v1/snapshots`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({
        snapshots: [{ traceId: turn.traceId, spanId: call.span.spanId, table: "crm_contacts", ...row }],
      }),
    });
    await send(node, [call, turn.end()]);
    const cwd = folderWith();
    await writewatch(["rules", "init", "--database-url", node.databaseUrl], { cwd });
    expect(readFileSync(join(cwd, "writewatch-rules/tables.md"), "utf8")).toContain("| id | int4 |");
    await polled("/api/v1/rules").toMatchObject({ problems: [{ file: "a.yaml" }], warnings: [] });
    await polled("/api/v1/incidents").toMatchObject({ items: [{ rule: expect.stringContaining("rules-outdated") }] });
  }, 120_000);
});
