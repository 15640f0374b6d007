import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import { createWritewatch } from "../../src/sdk/index.js";
import { needPostgres } from "../support/postgres.js";
import { EXPECTATION, expectEachRefundAtItsCall, ORDERS, watchedShop } from "./shop.js";

const SERVER = fileURLToPath(new URL("mcp-server.mjs", import.meta.url));

test.skipIf(!(await needPostgres("the MCP recipe")))("a server's writes go to its client's calls", async () => {
  const shop = await watchedShop();
  const watch = createWritewatch({ agent: "support", url: shop.node.url });
  const client = new Client({ name: "support", version: "1.0.0" });
  const env = { DATABASE_URL: shop.url, WRITEWATCH_URL: shop.node.url };
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [SERVER], env }));
  onTestFinished(() => client.close());
  const remote = (name) =>
    watch.tool(name, (args) => client.callTool({ name, arguments: args, _meta: watch.headers() }));

  await watch.run({ id: "ticket-7", expect: EXPECTATION }, async (run) => {
    await remote("close_ticket")({});
    await Promise.all(ORDERS.map((order) => remote("create_refund")(order)));
    // The server's own spans are still on their way.
    expect(await run.verify({ timeoutMs: 60_000 })).toMatchObject({ verdict: "pass" });
  });
  await watch.shutdown();
  const run = await shop.judged("ticket-7");
  expectEachRefundAtItsCall(run);
  expect(run.calls).toHaveLength(4);
  expect(run.calls[0]).toMatchObject({ tool: "close_ticket", ok: false, error: "ticket 7 is locked" });
  await expect.poll(async () => (await shop.node.get("/api/v1/runs")).items.map(({ id }) => id)).toEqual(["ticket-7"]);
});
