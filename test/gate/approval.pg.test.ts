import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { needPostgres } from "../support/postgres.js";
import { type Bank, errorOf, startBank } from "./bank.js";

describe.skipIf(!(await needPostgres("approval at the gate")))("approval", () => {
  let bank: Bank;
  beforeAll(async () => {
    bank = await startBank();
  });
  afterAll(() => bank?.stop());

  /** The refund tool of a new process. */
  function refundTool(options = {}) {
    const { watch, insert } = bank.agent();
    return Object.assign(watch.tool("refund", insert, { gate: true, ...options }), { watch });
  }
  const openTransactions = () =>
    bank.rows(
      "SELECT FROM pg_stat_activity WHERE datname = current_database() AND query ~ 'writewatch__gate' AND state ~ '^idle in'",
    );

  test("a tool's own function sees the real rows while no lock is held, and its no leaves nothing", async () => {
    const approve = async ({ changes: [{ after }] }) =>
      (await openTransactions()).length === 0 && after.amount === "20.00";
    const refund = refundTool({ approve });
    expect((await errorOf(refund({ order_id: 1, amount: 30 }))).name).toBe("WriteDeclined");
    expect(await refund({ order_id: 1, amount: 20 })).toBe("done");
    expect(await bank.refundsOf(1)).toEqual([20]);
  });

  test("new ids and times do not ask again, a declared column neither, and any other difference does", async () => {
    const { watch, pool } = bank.agent();
    const asked = [];
    const refundAll = async ({ order_id }) => {
      const { rows } = await pool.query(
        "INSERT INTO refunds (order_id, amount, reference) SELECT id, total, random() FROM orders WHERE id = $1 RETURNING id",
        [order_id],
      );
      await pool.query("INSERT INTO receipts VALUES ($1, $2, $3)", [randomUUID(), rows[0].id, new Date()]);
      await pool.query("UPDATE orders SET touched = now() WHERE id = $1", [order_id]);
      await watch.afterCommit(() => asked.push("sent"));
    };
    async function approve({ changes }) {
      if (asked.push(changes[0].after.amount) === 1) await bank.rows("UPDATE orders SET total = 70 WHERE id = 2");
      return true;
    }
    await watch.tool("refund_all", refundAll, { approve, generated: ["refunds.reference"] })({ order_id: 2 });
    expect([asked, await bank.refundsOf(2)]).toEqual([["1000.00", "70.00", "sent"], [70]]);

    const error = await errorOf(watch.tool("refund_all", refundAll, { approve })({ order_id: 3 }));
    expect([error.name, error.message, await bank.refundsOf(3)]).toEqual([
      "WriteBlocked",
      expect.stringContaining("each time, in refunds.reference. The tool may need the option `generated`"),
      [],
    ]);
  });

  test("a rule asks, the call waits through a restart of the monitor, and then commits", async () => {
    const waiting = [];
    const refund = refundTool({ onWaiting: (approval) => waiting.push(approval) });
    const run = refund.watch.run({ id: "waits" }, () => refund({ order_id: 4, amount: 600 }));
    await expect.poll(() => waiting).toHaveLength(1);
    await bank.withMonitorDown(async () =>
      expect([await openTransactions(), await bank.refundsOf(4)]).toEqual([[], []]),
    );
    await bank.decide(waiting[0].id, "approved");
    expect([await run, await bank.refundsOf(4)]).toEqual(["done", [600]]);
    const calls = [{ gate: { outcome: "allowed", approval: waiting[0].id } }];
    expect(await bank.judged("waits")).toMatchObject({ verdict: "pass", calls });
  });

  test("a no reaches the model with its note, and so does an expiry; a cancelled call stops waiting", async () => {
    const declined = refundTool({ onWaiting: ({ id }) => bank.decide(id, "declined", "Offer a voucher") });
    expect((await errorOf(declined({ order_id: 5, amount: 600 }))).message).toContain('"Offer a voucher"');
    const late = await errorOf(refundTool({ approve: true, expiresInMs: 200 })({ order_id: 5, amount: 1 }));
    expect(late).toMatchObject({ name: "WriteDeclined", approval: { state: "expired" } });
    const stop = new AbortController();
    const cancelled = refundTool({ onWaiting: () => stop.abort() })(
      { order_id: 5, amount: 700 },
      { abortSignal: stop.signal },
    );
    expect([(await errorOf(cancelled)).name, await bank.refundsOf(5)]).toEqual(["AbortError", []]);
  });

  test("a paused call goes on in other processes, and commits once however many make it", async () => {
    const call = () => refundTool({ pause: true })({ order_id: 6, amount: 501 }, { toolCallId: "call_6" });
    const pending = await errorOf(call());
    expect(pending).toMatchObject({
      name: "WritePending",
      changes: [{ table: "refunds", after: { amount: "501.00" } }],
    });
    expect((await errorOf(call())).approval.id).toBe(pending.approval.id);
    await bank.rows("UPDATE orders SET total = 5000 WHERE id = 6");
    await bank.decide(pending.approval.id, "approved");
    const outcomes = await Promise.all([1, 2, 3].map(() => call().catch(({ name }) => name)));
    expect([outcomes.sort(), await bank.refundsOf(6)]).toEqual([["WriteRepeated", "WriteRepeated", "done"], [501]]);
  });

  test("with no id for the call, a second one like it needs an approval of its own", async () => {
    await bank.rows("UPDATE orders SET total = 5000 WHERE id = 7");
    const call = () => refundTool({ pause: true })({ order_id: 7, amount: 501 });
    const { approval } = await errorOf(call());
    await bank.decide(approval.id, "approved");
    await call();
    const again = await errorOf(call());
    expect([again.name, again.approval.id === approval.id, await bank.refundsOf(7)]).toEqual([
      "WritePending",
      false,
      [501],
    ]);
  });

  test("requestApproval makes only the dry run, and goes on giving the same approval", async () => {
    const refund = refundTool({ pause: true });
    const { watch } = refund;
    const call = (amount) => () => refund({ order_id: 8, amount }, { toolCallId: "call_8" });
    await watch.run({ id: "asks-ahead" }, async () => {
      expect(await watch.requestApproval(call(10))).toBeUndefined();
      expect(await watch.requestApproval(call(2000))).toBeUndefined();
      const approval = await watch.requestApproval(call(600));
      await bank.decide(approval.id, "approved");
      expect(await watch.waitForApproval(approval)).toMatchObject({ state: "approved" });
      expect(await watch.requestApproval(call(600))).toMatchObject({ id: approval.id, state: "approved" });
      expect(await bank.refundsOf(8)).toEqual([]);
      await call(600)();
    });
    expect(await bank.refundsOf(8)).toEqual([600]);
    const run = await bank.judged("asks-ahead");
    expect([run.verdict, run.calls.map(({ gate }) => gate.outcome)]).toEqual(["pass", ["waiting", "allowed"]]);
  });
});
