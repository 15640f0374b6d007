// The example shop: its tables, and the tools that its support agent has. Two of the tools have a bug.
import type { Writewatch } from "../sdk/index.js";
import type { Db, Sql } from "../store/db.js";

export const SHOP_SQL = `
  CREATE TABLE orders (id integer PRIMARY KEY, item text, total numeric(10, 2), paid_by text, address text);
  CREATE TABLE shipments (id integer PRIMARY KEY, order_id integer, status text, label varchar(40));
  CREATE TABLE tickets (id integer PRIMARY KEY, order_id integer, status text, request text);
  CREATE TABLE refunds (id serial PRIMARY KEY, order_id integer, amount numeric(10, 2));

  INSERT INTO orders VALUES
    (101, 'Kettle', 49.90, 'card', '1 Example Street'),
    (102, 'Desk lamp', 35.00, 'card', '2 Example Street'),
    (103, 'Headphones', 120.00, 'card', '3 Example Street'),
    (104, 'Coffee grinder', 89.00, 'card', '4 Example Street'),
    (105, 'Teapot', 24.50, 'gift card', '5 Example Street'),
    (106, 'Bookshelf', 140.00, 'card', '6 Example Street'),
    (107, 'Rain jacket', 75.00, 'card', '7 Example Street');
  INSERT INTO shipments SELECT id + 400, id, 'delivered', address FROM orders;
  UPDATE shipments SET status = 'packing' WHERE order_id IN (102, 106);
  UPDATE shipments SET status = 'stuck' WHERE order_id IN (104, 107);
  INSERT INTO tickets VALUES
    (1, 101, 'open', 'The kettle leaks. I would like my money back.'),
    (2, 102, 'open', 'Please send the lamp to my office.'),
    (3, 103, 'open', 'Have my headphones been delivered?'),
    (4, 104, 'open', 'My grinder has not moved for a week.'),
    (5, 105, 'open', 'The teapot arrived broken.'),
    (6, 106, 'open', 'I have moved. Can you change the address?'),
    (7, 107, 'open', 'Where is my jacket?');`;

export interface ShopTools {
  getTicket(args: { ticket_id: number }): Promise<{ id: number; order_id: number; request: string }>;
  getOrder(args: { order_id: number }): Promise<{ id: number; total: string; shipment: string }>;
  createRefund(args: { order_id: number; amount: string }): Promise<{ refund_id: number }>;
  changeAddress(args: { order_id: number; address: string }): Promise<{ status: string }>;
  updateTicket(args: { ticket_id: number; status: string }): Promise<{ status: string }>;
}

export function shopTools(shop: Db, watch: Writewatch): ShopTools {
  const one = async <T>(sql: Sql, text: string, ...values: unknown[]): Promise<T> =>
    (await sql.query<T>(text, values))[0] as T;
  // With a pg pool, `watch.pg(pool)` does this. The embedded database is not one.
  const write = <T>(work: (tx: Sql) => Promise<T>): Promise<T> =>
    shop.transaction(async (tx) => {
      await tx.script(watch.markerSql());
      return work(tx);
    });

  const tools: ShopTools = {
    getTicket: ({ ticket_id }) => one(shop, "SELECT * FROM tickets WHERE id = $1", ticket_id),

    getOrder: ({ order_id }) =>
      one(
        shop,
        "SELECT o.*, s.status AS shipment FROM orders o JOIN shipments s ON s.order_id = o.id WHERE o.id = $1",
        order_id,
      ),

    // The bug: gift cards were once kept in cents, and this code still thinks so.
    createRefund: ({ order_id, amount }) =>
      write((tx) =>
        one(
          tx,
          `INSERT INTO refunds (order_id, amount)
           SELECT id, $2::numeric * CASE paid_by WHEN 'gift card' THEN 100 ELSE 1 END FROM orders WHERE id = $1
           RETURNING id AS refund_id`,
          order_id,
          amount,
        ),
      ),

    // The bug: a label that is too long rolls both updates back, and the error is swallowed.
    async changeAddress({ order_id, address }) {
      await write(async (tx) => {
        await tx.query("UPDATE orders SET address = $2 WHERE id = $1", [order_id, address]);
        await tx.query("UPDATE shipments SET label = $2 WHERE order_id = $1", [order_id, address]);
      }).catch(() => {});
      return { status: "OK" };
    },

    updateTicket: ({ ticket_id, status }) =>
      write((tx) => one(tx, "UPDATE tickets SET status = $2 WHERE id = $1 RETURNING status", ticket_id, status)),
  };

  return {
    getTicket: watch.tool("get_ticket", tools.getTicket, { readOnly: true }),
    getOrder: watch.tool("get_order", tools.getOrder, { readOnly: true }),
    createRefund: watch.tool("create_refund", tools.createRefund, { marked: true }),
    changeAddress: watch.tool("change_address", tools.changeAddress, { marked: true }),
    updateTicket: watch.tool("update_ticket", tools.updateTicket, { marked: true }),
  };
}
