// The example of docs/approvals.md, with the real SDK, gate and database.
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { createWritewatch } from "../src/sdk/index.js";
import { testReceiver } from "./support/alerts.js";
import { folderWith } from "./support/cli.js";
import { needPostgres } from "./support/postgres.js";
import { call } from "./support/requests.js";
import { runLike, watchedNode } from "./support/story.js";

const RULES = `
contracts:
  create_refund:
    writes:
      - insert: refunds
        expect: { amount: args.amount }
policies:
  - checks:
      - id: refund-was-made
        require: calls.exists(c, c.tool == "create_refund" && c.ok)
approvals:
  - id: large-refund
    for: refunds
    when: after.amount > 500
    message: A refund of \${after.amount} is over the limit
`;
const QUIET_MS = 2000;

test.skipIf(!(await needPostgres("a run that waits for approval")))(
  "a run whose call is blocked, put right and then left waiting for a person pages nobody, and passes",
  async () => {
    const [desk, onCall] = [await testReceiver(), await testReceiver()];
    const receivers = [
      { name: "desk", type: "webhook", url: desk.url, approvals: "only" },
      { name: "on-call", type: "webhook", url: onCall.url, perRun: true },
    ];
    const node = await watchedNode("CREATE TABLE refunds (id serial PRIMARY KEY, amount numeric(10, 2))", {
      source: { gate: true },
      rules: folderWith({ "rules.yaml": RULES }),
      runs: { quiet: `${QUIET_MS}ms`, settle: "100ms" },
      alerts: { receivers },
    });
    const watch = createWritewatch({ agent: "support", url: node.url });
    const pool = watch.pg(new pg.Pool({ connectionString: node.databaseUrl }));
    onTestFinished(() => watch.shutdown().then(() => pool.end()));
    const insert = async ({ amount, cents = false }) =>
      void (await pool.query("INSERT INTO refunds (amount) VALUES ($1)", [cents ? amount * 100 : amount]));
    const refund = watch.tool("create_refund", insert, { gate: true });
    watch.tool("close_account", insert);

    const running = watch.run({ id: "refund-7" }, async () => {
      await expect(refund({ amount: 900, cents: true })).rejects.toMatchObject({ name: "WriteBlocked" });
      await watch.tool("look_up", async () => "paid")();
      await refund({ amount: 900 });
    });
    await expect.poll(desk.types).toEqual(["approval.requested"]);
    const { id, reasons } = desk.accepted[0].data.approval;
    expect(reasons).toEqual([{ rule: "large-refund", message: "A refund of 900.00 is over the limit." }]);
    await runLike(node, "refund-7", { callCount: 2 });
    await sleep(2 * QUIET_MS);
    expect(await node.get("/api/v1/runs/refund-7")).toMatchObject({ verdict: "pending", revision: 0 });
    expect(await node.get(`/api/v1/approvals/${id}`)).toMatchObject({
      runId: "refund-7",
      preview: { changes: [{ table: "refunds", op: "insert", after: { amount: "900.00" } }] },
    });

    await call(node, `POST /api/v1/approvals/${id}/decision`, { decision: "approved" });
    await running;
    const run = await runLike(node, "refund-7", { verdict: "pass", ending: "signalled" });
    expect(run.calls.map(({ gate }) => gate?.outcome)).toEqual(["blocked", undefined, "allowed"]);
    expect(await node.database.query("SELECT amount FROM refunds")).toEqual([{ amount: "900.00" }]);
    expect((await node.get("/api/v1/overview")).recovery).toMatchObject([{ tool: "create_refund", rate: 1 }]);
    expect((await node.get("/api/v1/tool-report")).agents).toMatchObject([{ neverCalled: ["close_account"] }]);
    expect(onCall.attempts).toEqual([]);
  },
);
