// The recipe for MCP in docs/approval-recipes.md.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { UrlElicitationRequiredError } from "@modelcontextprotocol/sdk/types.js";

export function mcpServerRecipe({ watch, insertRefund, schema }) {
  const server = watch.mcp(new McpServer({ name: "shop", version: "1.0.0" }));
  const key = (_args, { _meta }) => _meta?.callId;
  const refund = watch.tool("refund", insertRefund, { gate: true, pause: true, key });

  server.registerTool("refund", { inputSchema: schema }, async (args, extra) => {
    try {
      return { content: [{ type: "text", text: await refund(args, extra) }] };
    } catch (error) {
      if (error.name !== "WritePending" || !server.server.getClientCapabilities()?.elicitation?.url) throw error;
      const { id: elicitationId, url } = error.approval;
      throw new UrlElicitationRequiredError([{ mode: "url", elicitationId, url, message: "This needs approval." }]);
    }
  });

  return server;
}

export function mcpClientRecipe({ watch, client }) {
  const refund = watch.tool("refund", (args, { toolCallId }) =>
    client.callTool({ name: "refund", arguments: args, _meta: { ...watch.headers(), callId: toolCallId } }),
  );

  return refund;
}
