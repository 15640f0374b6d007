// Migrations, typos and unmarked writes, from the watched database to the verdict and the page.

import { describe, expect, onTestFinished, test } from "vitest";
import { postJson } from "./support/audit.js";
import { folderWith } from "./support/cli.js";
import { needPostgres } from "./support/postgres.js";
import { startReceiver } from "./support/receiver.js";
import { runLike, send, trace, watchedNode } from "./support/story.js";
import { LONG } from "./support/tools.js";

const SCHEMA = `
  CREATE TABLE payouts (id serial PRIMARY KEY, account int, amount numeric);
  CREATE TABLE lines (id serial PRIMARY KEY, sku text, quantity int);
  CREATE TABLE readings (at int PRIMARY KEY) PARTITION BY RANGE (at);
  CREATE TABLE readings_1 PARTITION OF readings FOR VALUES FROM (0) TO (10)`;
const RULES = `
contracts:
  pay: { writes: [{ insert: payouts, copy: args }] }
  order: { writes: [{ insert: lines, forEach: args.items, copy: item }] }
  note: { writes: [] }
  send:
    checks: [{ id: at-most-100, forbid: args.ammount > 100 }]
`;

async function start(source) {
  const pager = await startReceiver();
  onTestFinished(pager.stop);
  const receivers = [{ name: "pager", type: "webhook", url: pager.url }];
  const rules = folderWith({ "rules.yaml": RULES });
  const node = await watchedNode(SCHEMA, { source, rules, alerts: { receivers, stalledAfter: "2s" } });
  /** Plays a run of one call, and gives it once it is judged. */
  async function play(id, tool, args, sql = "", marked = true) {
    const run = trace({ "writewatch.run.id": id });
    const call = run.call(tool, args);
    if (sql) await node.database.script(marked ? `${call.mark} ${sql}` : sql);
    call.span.endTimeUnixNano = `${Date.now() + 1}000000`;
    await send(node, [call, run.end()]);
    return runLike(node, id, { evidence: "judged" });
  }
  return { ...node, play, pages: () => pager.accepted.map(({ data }) => data.summary) };
}

describe.skipIf(!(await needPostgres("drift"))).each(["wal", "triggers"])("captured by %s", (mode) => {
  test("no migration or typo lets a wrong run pass, and someone is told", async () => {
    const { play, pages, database, get } = await start({ mode });
    const right = await play("right", "pay", { amount: 25 }, "INSERT INTO payouts (amount) VALUES (25)");
    expect(right.verdict).toBe("pass");

    const typo = await play("typo", "send", { amount: 2500 });
    expect(typo).toMatchObject({
      verdict: "inconclusive",
      brokenRules: [{ error: expect.stringContaining('mean "amount"') }],
    });

    await database.script("ALTER TABLE payouts RENAME amount TO total");
    const renamed = await play("renamed", "pay", { amount: 25 }, "INSERT INTO payouts (total) VALUES (2500)");
    expect(renamed).toMatchObject({
      verdict: "inconclusive",
      brokenRules: [{ error: expect.stringContaining("amount") }],
    });
    expect((await get("/api/v1/rules")).broken.map(({ runId }) => runId)).toContain("renamed");

    await database.script("CREATE TABLE readings_2 PARTITION OF readings FOR VALUES FROM (10) TO (20)");
    const partition = await play("partition", "note", {}, "INSERT INTO readings VALUES (15)");
    expect(["fail", "inconclusive"]).toContain(partition.verdict);

    await database.script("CREATE TABLE secrets (id int)");
    const table = await play("table", "note", {}, "INSERT INTO secrets VALUES (1)");
    expect(table).toMatchObject({ verdict: "inconclusive", reasons: [expect.stringContaining("secrets")] });
    await expect.poll(pages).toContainEqual(expect.stringMatching(/^table-unwatched: /));
  });

  test.runIf(LONG)(
    "a write by an unmarked connection is named in the finding, and 4,000 right items pass",
    async () => {
      const { play } = await start({ mode });
      const sql = "INSERT INTO payouts (account, amount) VALUES (7, 25)";
      const unmarked = await play("unmarked", "pay", { account: 7, amount: 25 }, sql, false);
      expect(unmarked.findings).toMatchObject([
        { kind: "missing_effect", message: expect.stringMatching(/unmarked write.*matches/) },
      ]);
      const lost = await play("lost", "pay", { account: 7, amount: 25 });
      expect(lost.findings).toMatchObject([{ message: expect.not.stringContaining("marker") }]);

      const items = Array.from({ length: 4000 }, (_, n) => ({ sku: `sku-${n}`, quantity: n % 7 }));
      const insert =
        "INSERT INTO lines (sku, quantity) SELECT 'sku-' || n, n % 7 FROM generate_series(3999, 0, -1) AS n";
      expect(await play("items", "order", { items }, insert)).toMatchObject({ verdict: "pass", findings: [] });
    },
  );
});

test.skipIf(!(await needPostgres("a tenant's undo")))(
  "the undo of a tenant's run names that tenant's table",
  async () => {
    const tables = ["public", "acme"].map(
      (schema) =>
        `CREATE TABLE ${schema}.tickets (id int PRIMARY KEY, status text); INSERT INTO ${schema}.tickets VALUES (1, 'open');`,
    );
    const node = await watchedNode(`CREATE SCHEMA acme; ${tables.join(" ")}`, {
      source: { schemas: ["public", "acme"] },
    });
    const run = trace({ "writewatch.run.id": "tenant", "writewatch.run.schema": "acme" });
    const call = run.call("solve");
    await node.database.script("UPDATE public.tickets SET status = 'solved'");
    await node.database.script(`${call.mark} UPDATE acme.tickets SET status = 'solved'`);
    await send(node, [call, run.end([])]);
    await runLike(node, "tenant", { verdict: "fail" });
    await postJson(node, "/api/v1/runs/tenant/reviews", { decision: "confirmed" });
    await node.database.script((await node.get("/api/v1/runs/tenant/undo?rows=findings")).sql);
    expect(
      await node.database.query("SELECT a.status AS acme, p.status AS other FROM acme.tickets a, public.tickets p"),
    ).toEqual([{ acme: "open", other: "solved" }]);
  },
);
