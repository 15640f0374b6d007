// What the recipes share: a watched database, a node, and the check that parallel calls each got their own write.
import pg from "pg";
import { expect, onTestFinished } from "vitest";
import { setUpSource } from "../../src/capture/setup.js";
import { dropSlots } from "../support/capture.js";
import { freshDatabase, sqlOnce } from "../support/postgres.js";
import { startNode } from "../support/service.js";

const REFUNDS = "CREATE TABLE refunds (order_id text PRIMARY KEY, amount numeric NOT NULL)";

/** Everything in it stops with the test. */
export async function watchedShop({ schema = REFUNDS, mode = "wal", settings = {} } = {}) {
  const url = await freshDatabase();
  await sqlOnce(url, schema);
  const source = { name: "shop", url, mode };
  await setUpSource(source);
  const node = await startNode({ sources: [source], ...settings });
  onTestFinished(async () => {
    await node.stop();
    await dropSlots(url);
  });
  expect(await node.sources.fence("shop", 60_000)).toBe(true);
  return {
    url,
    node,
    pool(options = {}) {
      const pool = new pg.Pool({ connectionString: url, ...options });
      onTestFinished(() => pool.end());
      return pool;
    },
    async judged(id: string) {
      const read = () => node.get(`/api/v1/runs/${id}`);
      await expect.poll(async () => (await read()).verdict ?? "pending", { interval: 200 }).not.toBe("pending");
      return read();
    },
  };
}

export const ORDERS = [1, 2, 3].map((n) => ({ order_id: `ORD-${n}`, amount: n * 10 }));
export const REPLY = "Your refunds are on their way.";
export const EXPECTATION = { changes: ORDERS.map((after) => ({ table: "refunds", op: "insert", after })) };

/** Holds each caller until all are there, so that the calls overlap for certain. */
export function meeting(size = ORDERS.length) {
  let [arrived, open] = [0, () => {}];
  const allThere = new Promise<void>((resolve) => {
    open = resolve;
  });
  return () => {
    if (++arrived === size) open();
    return allThere;
  };
}

export function refundTool(pool) {
  const meet = meeting();
  return async ({ order_id, amount }) => {
    await meet();
    await pool.query("INSERT INTO refunds VALUES ($1, $2)", [order_id, amount]);
    return { refunded: order_id };
  };
}

/** Each order was refunded by one call, however many spans reported it, and that call has the row. */
export function expectEachRefundAtItsCall(run) {
  const refunds = run.calls
    .filter((call) => call.tool === "create_refund")
    .map(({ id, args, result }) => ({
      args,
      result,
      rows: run.changes.filter((change) => change.call === id).map((change) => change.key.order_id),
    }))
    .sort((a, b) => a.args.amount - b.args.amount);
  expect(refunds).toEqual(ORDERS.map((args) => ({ args, result: { refunded: args.order_id }, rows: [args.order_id] })));
  // Nothing says that an unwrapped tool marks its writes, so it alone stays unchecked.
  const uncheckedCalls = run.calls.filter((call) => call.tool === "get_policy").map((call) => call.id);
  const verdict = uncheckedCalls.length > 0 ? "unchecked" : "pass";
  expect(run).toMatchObject({ verdict, uncheckedCalls, findings: [], reasons: [] });
}

/** `get_policy` is not wrapped, so only the framework's span shows it. */
export const MODEL_CALLS = [
  { id: "call_0", name: "get_policy", args: {} },
  ...ORDERS.map((args, index) => ({ id: `call_${index + 1}`, name: "create_refund", args })),
];
