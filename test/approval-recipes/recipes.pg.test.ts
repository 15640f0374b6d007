import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Bank, startBank } from "../gate/bank.js";
import { needPostgres } from "../support/postgres.js";
import { FRAMEWORKS, mcpClientOf } from "./frameworks.js";

const REPEATED = expect.stringContaining("has been carried out already");
const [DONE, SORRY] = ["Your refund is on its way.", "Sorry, a refund was declined."];
const NOTE = "Offer a voucher";
const DECLINED = expect.stringContaining(`A person declined it. Their note: "${NOTE}"`);

describe.skipIf(!(await needPostgres("the approval recipes")))("approval recipes", () => {
  let bank: Bank;
  let lastOrder = 0;
  beforeAll(async () => {
    bank = await startBank();
  });
  afterAll(() => bank?.stop());

  const openTransactions = () =>
    bank.rows("SELECT query FROM pg_stat_activity WHERE application_name = 'recipe' AND state <> 'idle'");

  /** One run, whose model asks for these refunds, step by step. Each turn is taken by a new process. */
  function ticket(launch, steps: { order_id: number; amount: number }[][]) {
    const id = `ticket-${steps[0][0].order_id}`;
    const watches = [];
    let turns = 0;
    const self = {
      /** What the model had been told, each time that it replied. */
      told: [],
      /** The approvals that a call has waited for. */
      awaited: [],
      start: () => turn((agent) => agent.start(id, "Refund my order.")),
      resume: ({ saved }) => turn((agent) => agent.resume(id, saved)),

      /** Once every turn so far has been judged. No verdict on the way may have failed or paged. */
      async expectPass(changeCount: number) {
        await Promise.all(watches.map((watch) => watch.flush()));
        const read = async () => {
          const run = await bank.judged(id);
          return { ...run, turns: new Set(run.calls.filter(({ gate }) => gate).map(({ traceId }) => traceId)).size };
        };
        await expect.poll(read).toMatchObject({ turns, verdict: "pass", findings: [], reasons: [], changeCount });
        expect((await read()).revisions.map(({ verdict }) => verdict)).not.toContain("fail");
        expect((await bank.node.get("/api/v1/incidents")).items).toEqual([]);
      },
    };
    async function turn(take) {
      turns++;
      return take(await launch({ think, connect }));
    }
    function think(results) {
      const index = steps.findIndex((_, before) => steps.slice(0, before).flat().length === results.length);
      if (index >= 0)
        return { calls: steps[index].map((args, place) => ({ id: `call_${index}_${place}`, args })), reply: "" };
      self.told.push(results);
      return { calls: [], reply: results.some((result) => result.includes("declined")) ? SORRY : DONE };
    }
    function connect() {
      const { watch, insert } = bank.agent({}, { application_name: "recipe", idleTimeoutMillis: 200 });
      watches.push(watch);
      const onWaiting = ({ id }) => self.awaited.push(id);
      const tool = (name, body, options) => watch.tool(name, body, { ...options, onWaiting });
      return { watch: { ...watch, tool }, insertRefund: insert };
    }
    return self;
  }

  describe.each(FRAMEWORKS)("$name", ({ launch, waits }) => {
    test("a pause holds nothing and shows the real rows, and the approved call commits once after a restart", async () => {
      const order_id = ++lastOrder;
      const run = ticket(launch, [[{ order_id, amount: 600 }]]);
      const paused = await run.start();
      const [{ id, url }] = paused.approvals;
      expect([url, run.told]).toEqual([`${bank.node.url}/approvals/${id}`, []]);
      expect([await openTransactions(), await bank.refundsOf(order_id)]).toEqual([[], []]);
      expect(await bank.node.get(`/api/v1/approvals/${id}`)).toMatchObject({
        state: "pending",
        preview: { changes: [{ table: "refunds", op: "insert", after: { order_id, amount: "600.00" } }] },
      });
      await run.expectPass(0);

      await bank.decide(id, "approved");
      const resumed = await Promise.all([run.resume(paused), run.resume(paused)]);
      resumed.push(await run.resume(paused));
      expect(resumed.map(({ reply }) => reply)).toEqual([DONE, DONE, DONE]);
      expect(run.told.flat().sort()).toEqual([REPEATED, REPEATED, "done"]);
      expect(await bank.refundsOf(order_id)).toEqual([600]);
      await run.expectPass(1);
    });

    test("a yes in the framework commits nothing, and the approver's no reaches the model with its note", async () => {
      const order_id = ++lastOrder;
      const run = ticket(launch, [[{ order_id, amount: 600 }]]);
      const paused = await run.start();
      let early = run.resume(paused);
      if (waits) await expect.poll(() => run.awaited).toEqual([paused.approvals[0].id]);
      else {
        early = await run.resume(await early);
        expect(early.approvals).toEqual(paused.approvals);
      }
      expect([run.told, await openTransactions(), await bank.refundsOf(order_id)]).toEqual([[], [], []]);

      await bank.decide(paused.approvals[0].id, "declined", NOTE);
      expect(await (waits ? early : run.resume(early))).toMatchObject({ reply: SORRY });
      expect([run.told, await bank.refundsOf(order_id)]).toEqual([[[DECLINED]], []]);
      await run.expectPass(0);
    });

    test("a blocked call asks nobody, the model hears why and tries again, and a run can pause twice", async () => {
      const [order_id, other] = [++lastOrder, ++lastOrder];
      const steps = [[{ order_id, amount: 2000 }], [{ order_id, amount: 900 }], [{ order_id: other, amount: 800 }]];
      const run = ticket(launch, steps);
      const { watch } = bank.agent();
      const states = [];
      for (let turn = await run.start(); turn.approvals; turn = await run.resume(turn)) {
        const waiting = Promise.all(turn.approvals.map((approval) => watch.waitForApproval(approval)));
        await bank.decide(turn.approvals[0].id, "approved");
        states.push((await waiting).map(({ state }) => state));
      }
      expect(states).toEqual([["approved"], ["approved"]]);
      expect(run.told).toEqual([[expect.stringContaining('order.total is "1000.00"'), "done", "done"]]);
      expect([await bank.refundsOf(order_id), await bank.refundsOf(other)]).toEqual([[900], [800]]);
      await run.expectPass(2);
    });

    test("of parallel calls, each has its own answer, and one that needs none is not made again", async () => {
      const calls = [20, 600, 700].map((amount) => ({ order_id: ++lastOrder, amount }));
      const refunds = () => Promise.all(calls.map(({ order_id }) => bank.refundsOf(order_id)));
      const run = ticket(launch, [calls]);
      const paused = await run.start();
      expect([paused.approvals.length, await refunds()]).toEqual([2, [[20], [], []]]);
      for (const { id } of paused.approvals) {
        const { preview } = await bank.node.get(`/api/v1/approvals/${id}`);
        await bank.decide(id, preview.args.amount === 600 ? "approved" : "declined", NOTE);
      }
      await run.resume(paused);
      expect([run.told.flat().sort(), await refunds()]).toEqual([
        [DECLINED, "done", "done"],
        [[20], [600], []],
      ]);
      await run.expectPass(2);
    });
  });

  test("an MCP client with no elicitation and no call id is told to wait, and its retry never commits twice", async () => {
    const order_id = ++lastOrder;
    await bank.rows("UPDATE orders SET total = 5000 WHERE id = $1", [order_id]);
    const { watch, insert } = bank.agent({ agent: "shop-tools" });
    const client = await mcpClientOf({ watch, insertRefund: insert });
    const call = () => client.callTool({ name: "refund", arguments: { order_id, amount: 600 } });
    const waiting = { isError: true, content: [{ text: expect.stringContaining("waiting for a person's approval") }] };
    expect(await call()).toMatchObject(waiting);
    const { items } = await bank.node.get("/api/v1/approvals?agent=shop-tools");
    await bank.decide(items[0].id, "approved");
    expect(await call()).toMatchObject({ content: [{ text: "done" }] });
    expect(await call()).toMatchObject(waiting);
    expect(await bank.refundsOf(order_id)).toEqual([600]);
    await watch.flush();
    const calls = async () =>
      (await bank.node.get("/api/v1/runs?agent=shop-tools")).items.map(({ callCount }) => callCount);
    await expect.poll(calls).toEqual([1, 1, 1]);
  });
});
