// A gated database with a real node beside it, which the tests of one file share.
import pg from "pg";
import { expect } from "vitest";
import { setUpSource } from "../../src/capture/setup.js";
import { createWritewatch } from "../../src/sdk/index.js";
import { dropSlots } from "../support/capture.js";
import { folderWith } from "../support/cli.js";
import { freshDatabase, sqlOnce } from "../support/postgres.js";
import { startNode } from "../support/service.js";

export const SCHEMA = `
  CREATE TABLE orders (id int PRIMARY KEY, total numeric(10, 2), status text DEFAULT 'paid', touched timestamptz);
  CREATE TABLE refunds (id serial PRIMARY KEY, order_id int REFERENCES orders ON DELETE CASCADE, amount numeric(10, 2),
    made timestamptz DEFAULT now(), reference text);
  CREATE TABLE receipts (id uuid PRIMARY KEY, refund_id int REFERENCES refunds ON DELETE CASCADE, sent timestamp);
  CREATE TABLE notes (id int PRIMARY KEY, note text UNIQUE DEFERRABLE INITIALLY DEFERRED);
  CREATE TABLE parcels (id int, region text, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
  CREATE TABLE parcels_eu PARTITION OF parcels FOR VALUES IN ('eu');
  CREATE TABLE parcels_us PARTITION OF parcels FOR VALUES IN ('us');
  INSERT INTO orders SELECT n, 1000 FROM generate_series(1, 500) n`;

export const RULES = `
tables:
  scratch: { ignore: true }
contracts:
  open_note:
    writes: [{ insert: notes }]
  refund:
    writes:
      - insert: refunds
        expect: { order_id: args.order_id, amount: args.amount }
policies:
  - for: refunds
    let:
      order: { one: orders, where: { id: after.order_id } }
      refunds: { all: refunds, where: { order_id: after.order_id } }
    checks:
      - id: within-payment
        block: true
        require: refunds.sum(r, r.amount) <= order.total
        column: amount
  - for: orders
    on: update
    let:
      was: { one: orders, where: { id: after.id }, at: start }
    checks:
      - id: closed-stays-closed
        block: true
        require: was.status != "closed"
        column: status
  - forCalls: ship
    checks:
      - id: checked-first
        block: true
        require: calls.exists(c, c.tool == "check")
approvals:
  - id: large-refund
    for: refunds
    forCalls: refund
    when: after.amount > 500
errors:
  - { tools: charge, matches: card was stolen, class: final }
`;

export type Bank = Awaited<ReturnType<typeof startBank>>;

export async function startBank() {
  const url = await freshDatabase();
  await sqlOnce(url, SCHEMA);
  const source = { name: "bank", url, gate: true };
  await setUpSource(source);
  const settings = { sources: [source], rules: folderWith({ "bank.yaml": RULES }), storeUrl: await freshDatabase() };
  const stops: (() => unknown)[] = [];
  const bank = {
    url,
    source,
    node: await startNode(settings),
    rows: (sql: string, values?) => sqlOnce(url, sql, values),
    refundsOf: async (order: number) =>
      (await bank.rows("SELECT amount::float FROM refunds WHERE order_id = $1 ORDER BY id", [order])).map(
        (row) => row.amount,
      ),

    /** An agent's process. */
    agent(options = {}, poolOptions = {}) {
      const watch = createWritewatch({ agent: "support", url: bank.node.url, onError() {}, ...options });
      const pool = watch.pg(new pg.Pool({ connectionString: url, ...poolOptions }));
      stops.push(() => watch.shutdown().then(() => pool.end()));
      const insert = ({ order_id, amount }) =>
        pool.query("INSERT INTO refunds (order_id, amount) VALUES ($1, $2)", [order_id, amount]).then(() => "done");
      return { watch, pool, insert };
    },

    async judged(id: string) {
      const read = () => bank.node.get(`/api/v1/runs/${id}`);
      await expect.poll(async () => (await read()).verdict ?? "pending", { interval: 100 }).not.toBe("pending");
      return read();
    },

    async decide(id: string, decision: string, note?: string) {
      const body = JSON.stringify({ decision, note });
      const headers = { "content-type": "application/json" };
      const answer = await fetch(`${bank.node.url}/api/v1/approvals/${id}/decision`, { method: "POST", headers, body });
      expect(answer.status, await answer.text()).toBe(200);
    },

    async withMonitorDown(work) {
      await bank.node.stop();
      try {
        return await work();
      } finally {
        bank.node = await startNode({ ...settings, port: Number(new URL(bank.node.url).port) });
      }
    },

    async stop() {
      await Promise.all(stops.map((stop) => stop()));
      await bank.node.stop();
      await dropSlots(url);
    },
  };
  expect(await bank.node.sources.fence("bank", 60_000)).toBe(true);
  return bank;
}

/** The error that a call rejects with. */
export const errorOf = (call: Promise<unknown>) =>
  call.then(
    (result) => expect.fail(`it gave ${JSON.stringify(result)}`),
    (error) => error,
  );
