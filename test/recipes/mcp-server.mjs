// An MCP server on stdio, whose tools write to DATABASE_URL.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import pg from "pg";
import { createWritewatch } from "writewatch/sdk";
import { z } from "zod";

const watch = createWritewatch({ agent: "shop-tools" });
const pool = watch.pg(new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 2, allowExitOnIdle: true }));
const server = watch.mcp(new McpServer({ name: "shop", version: "1.0.0" }));

server.registerTool(
  "create_refund",
  { inputSchema: { order_id: z.string(), amount: z.number() } },
  async ({ order_id, amount }) => {
    await pool.query("INSERT INTO refunds VALUES ($1, $2)", [order_id, amount]);
    return { content: [{ type: "text", text: JSON.stringify({ refunded: order_id }) }] };
  },
);
server.registerTool("close_ticket", {}, () => {
  throw new Error("ticket 7 is locked");
});

await server.connect(new StdioServerTransport());
