import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { InputError, messageOf } from "../../lib/errors.js";
import type { Row } from "../../lib/json.js";
import type { OwnAgentSettings } from "../settings.js";
import type { Desk } from "./agent.js";

type Toolbox = Pick<Desk, "tools" | "call">;

export interface McpEndpoints {
  /** Serves some tools for as long as `work` takes, at an address that cannot be guessed. */
  serve<T>(toolbox: Toolbox, work: (url: string) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

export async function openMcpEndpoints({ host, port, publicUrl }: OwnAgentSettings["mcp"]): Promise<McpEndpoints> {
  const open = new Map<string, Toolbox>();
  const http = createServer((request, response) => {
    const toolbox = open.get(request.url ?? "");
    if (!toolbox) response.writeHead(404).end("This attempt is over, or never was.");
    else if (request.method !== "POST") response.writeHead(405, { allow: "POST" }).end();
    else answer(toolbox, request, response).catch(() => response.destroy());
  }).listen(port, host);
  await once(http, "listening").catch((cause) => {
    throw new InputError(`canary.live.agent.mcp: ${messageOf(cause)}`, { cause });
  });
  const base = publicUrl ?? `http://${isIPv6(host) ? `[${host}]` : host}:${(http.address() as AddressInfo).port}`;
  return {
    serve(toolbox, work) {
      const path = `/mcp/${randomBytes(18).toString("base64url")}`;
      open.set(path, toolbox);
      return work(base.replace(/\/+$/, "") + path).finally(() => open.delete(path));
    },
    close: async () => http.close().closeAllConnections(),
  };
}

/** Streamable HTTP without sessions: the path says whose tools are meant. */
async function answer({ tools, call }: Toolbox, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const server = new Server({ name: "writewatch-canary", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
    const { ok, text } = await call(params.name, (params.arguments ?? {}) as Row);
    return { content: [{ type: "text", text }], isError: !ok };
  });
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined, enableJsonResponse: true });
  response.once("close", () => void server.close());
  await server.connect(transport);
  await transport.handleRequest(request, response);
}
