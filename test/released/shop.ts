// A small shop for the release's example rules, and an agent's program that uses the released SDK's interface.
import pg from "pg";

export const SHOP_SQL = `
  CREATE TABLE orders (id integer PRIMARY KEY, total numeric(10, 2));
  CREATE TABLE shipments (id integer PRIMARY KEY, order_id integer, status text);
  CREATE TABLE tickets (id integer PRIMARY KEY, order_id integer, status text);
  CREATE TABLE refunds (id serial PRIMARY KEY, order_id integer, amount numeric(10, 2));
  CREATE TABLE notes (id serial PRIMARY KEY, text text);
  INSERT INTO orders SELECT id, 49.90 FROM generate_series(1, 99) id;
  INSERT INTO shipments SELECT id, id, CASE id % 10 WHEN 2 THEN 'stuck' ELSE 'delivered' END FROM orders;
  INSERT INTO tickets SELECT id, id, 'open' FROM orders`;

/** Each is given the id of a ticket and its order. The second one's shipment is stuck. */
const STORIES = {
  refund: {
    verdict: "pass",
    async play(tools, id, run) {
      await tools.getOrder({ order_id: id });
      await tools.refund({ order_id: id, amount: "49.90" });
      await tools.updateTicket({ ticket_id: id, status: "solved" });
      run.reply("I have refunded 49.90.");
    },
  },
  stuck: { verdict: "fail", play: (tools, id) => tools.updateTicket({ ticket_id: id, status: "solved" }) },
  "too-much": { verdict: "fail", play: (tools, id) => tools.refund({ order_id: id, amount: "4990.00" }) },
  "lost-write": { verdict: "fail", play: (tools, id) => tools.brokenUpdate({ ticket_id: id, status: "solved" }) },
  note: { verdict: "unchecked", play: (tools) => tools.addNote({ text: "Rückruf 📞 'soon'" }) },
  unwatched: {
    verdict: "inconclusive",
    async play(tools, id, run) {
      run.expect({ changes: [{ table: "parcels", op: "update", key: { id }, after: { status: "held" } }] });
      await tools.callCarrier({ order_id: id });
    },
  },
  snapshot: {
    verdict: "pass",
    async play(tools, id, run) {
      run.expect({ changes: [{ table: "cases", op: "update", key: { id }, after: { status: "closed" } }] });
      await tools.closeCase({ id });
    },
  },
};

/** An `offline` round has no monitor to post a snapshot to, or to ask. */
const storiesOf = (offline: boolean) => Object.entries(STORIES).filter(([name]) => !offline || name !== "snapshot");

/** The verdict of each run of a round, by the run's id. */
export const verdictsOf = (round: number, { offline = false } = {}) =>
  Object.fromEntries(storiesOf(offline).map(([name, { verdict }]) => [`${name}-${round}`, verdict]));

/** Plays every story, on rows that belong to this round. Gives what `run.verify` said of the stuck shipment. */
export async function playRound(sdk, options, databaseUrl: string, round: number, { offline = false } = {}) {
  const watch = sdk.createWritewatch({ agent: "support", version: "1.0.0", ...options });
  const pool = watch.pg(new pg.Pool({ connectionString: databaseUrl }));
  const tools = toolsOf(watch, pool);
  let verified: unknown;
  try {
    for (const [index, [name, { play }]] of storiesOf(offline).entries()) {
      await watch.run({ id: `${name}-${round}` }, async (run) => {
        await play(tools, round * 10 + index + 1, run);
        if (!offline && name === "stuck") verified = await run.verify({ timeoutMs: 60_000 });
      });
    }
  } finally {
    await watch.flush();
    await watch.shutdown();
    await pool.end();
  }
  return verified;
}

function toolsOf(watch, pool) {
  const one = async (text: string, ...values) => (await pool.query(text, values)).rows[0];
  return {
    getOrder: watch.tool("get_order", ({ order_id }) => one("SELECT * FROM orders WHERE id = $1", order_id), {
      readOnly: true,
    }),
    refund: watch.tool("create_refund", ({ order_id, amount }) =>
      one("INSERT INTO refunds (order_id, amount) VALUES ($1, $2) RETURNING id AS refund_id", order_id, amount),
    ),
    updateTicket: watch.tool("update_ticket", ({ ticket_id, status }) =>
      one("UPDATE tickets SET status = $2 WHERE id = $1 RETURNING status", ticket_id, status),
    ),
    brokenUpdate: watch.tool("update_ticket", async ({ status }) => ({ status })),
    addNote: watch.tool("add_note", ({ text }) => one("INSERT INTO notes (text) VALUES ($1) RETURNING id", text)),
    callCarrier: watch.tool("call_carrier", async () => "OK", { marked: false }),
    closeCase: watch.tool("close_case", ({ id }) => {
      const record = { id, status: "open" };
      return watch.snapshot({ table: "cases", key: { id }, read: async () => record }, async () => {
        record.status = "closed";
        return record;
      });
    }),
  };
}
