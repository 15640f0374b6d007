import { once } from "node:events";
import express from "express";
import { describe, onTestFinished, test } from "vitest";
import { createWritewatch } from "../../src/sdk/index.js";
import { needPostgres } from "../support/postgres.js";
import { need } from "../support/tools.js";
import { findPgBouncer, startPgBouncer } from "./pgbouncer.js";
import { EXPECTATION, expectEachRefundAtItsCall, ORDERS, refundTool, watchedShop } from "./shop.js";

const pgBouncer = await need("the PgBouncer recipe", findPgBouncer);

/** Refunds all orders at once, with the tool that `build` makes. */
async function refundAll(build) {
  const shop = await watchedShop();
  const watch = createWritewatch({ agent: "support", url: shop.node.url });
  const createRefund = watch.tool("create_refund", await build(shop, watch));
  await watch.run({ id: "ticket-7", expect: EXPECTATION }, () =>
    Promise.all(ORDERS.map((order) => createRefund(order))),
  );
  await watch.shutdown();
  expectEachRefundAtItsCall(await shop.judged("ticket-7"));
}

describe.skipIf(!(await needPostgres("the database recipes")))("parallel calls each get their own write", () => {
  test.skipIf(!pgBouncer)("behind PgBouncer in transaction mode, beside another writer on the same connection", () =>
    refundAll(async (shop, watch) => {
      const connectionString = await startPgBouncer(pgBouncer, shop.url);
      const refund = refundTool(watch.pg(shop.pool({ connectionString })));
      const others = shop.pool({ connectionString });
      return async (order) => {
        const result = await refund(order);
        await others.query("INSERT INTO refunds VALUES ($1, 1)", [`other ${order.order_id}`]);
        return result;
      };
    }),
  );

  test("through a REST service that does the writing", () =>
    refundAll(async (shop, watch) => {
      const service = createWritewatch({ url: shop.node.url });
      const refund = refundTool(service.pg(shop.pool()));
      const server = express()
        .use(service.middleware, express.json())
        .post("/refunds", async (request, response) => response.json(await refund(request.body)))
        .listen(0, "127.0.0.1");
      await once(server, "listening");
      onTestFinished(() => server.close().closeAllConnections());
      return async (order) => {
        const headers = { ...watch.headers(), "content-type": "application/json" };
        const url = `http://127.0.0.1:${server.address().port}/refunds`;
        return (await fetch(url, { method: "POST", headers, body: JSON.stringify(order) })).json();
      };
    }));
});
