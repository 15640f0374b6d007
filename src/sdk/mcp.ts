// Follows an MCP server's `tools/call` requests on its transport, which every kind of server has in common.
import { parseTraceParent } from "@opentelemetry/core";
import { BAGGAGE_KEY } from "../model/protocol.js";
import { type McpResult, type OpenCall, startCall } from "./call.js";
import { ambient } from "./context.js";
import type { Runtime } from "./run.js";
import { toContent } from "./serialize.js";

export interface McpOptions {
  /** The names of the tools that never write. */
  readOnly?: string[];
  /** As for a tool. */
  marked?: boolean;
}

/** An `McpServer` or a `Server` of @modelcontextprotocol/sdk. */
export interface McpServerLike {
  connect(transport: never): Promise<void>;
}

interface Message {
  id?: string | number;
  method?: string;
  params?: { name?: unknown; arguments?: unknown; requestId?: string | number; _meta?: { traceparent?: unknown } };
  result?: McpResult;
  error?: { message?: string };
}

interface Transport {
  start(): Promise<void>;
  send(message: Message, options?: unknown): Promise<void>;
  onmessage?(message: Message, extra?: unknown): void;
  onclose?(): void;
}

export function watchMcp(runtime: Runtime, server: McpServerLike, options: McpOptions): void {
  const connect = server.connect.bind(server);
  server.connect = (transport: Transport) => {
    const start = transport.start.bind(transport);
    // The server sets its handlers, and then starts the transport.
    transport.start = () => {
      followCalls(runtime, transport, options);
      return start();
    };
    return connect(transport as never);
  };
}

function followCalls(runtime: Runtime, transport: Transport, { readOnly = [], marked }: McpOptions): void {
  const { onmessage, onclose, send } = transport;
  const open = new Map<Message["id"], OpenCall>();
  const take = (id: Message["id"]): OpenCall | undefined => {
    const call = open.get(id);
    open.delete(id);
    return call;
  };

  transport.onmessage = (message, extra) => {
    const { id, method, params } = message;
    const handle = (): void => onmessage?.call(transport, message, extra);
    if (method === "notifications/cancelled") take(params?.requestId)?.fail("the client cancelled the call");
    if (method !== "tools/call" || id === undefined || typeof params?.name !== "string") return handle();
    const traceparent = params._meta?.traceparent;
    const parent = typeof traceparent === "string" ? parseTraceParent(traceparent) : null;
    const start = {
      tool: params.name,
      readOnly: readOnly.includes(params.name),
      marked,
      remoteParent: parent ? { ...parent, isRemote: true } : undefined,
      attributes: { "mcp.method.name": method, "gen_ai.tool.call.arguments": toContent(params.arguments ?? {}) },
    };
    // A transport's events run in the context of whoever opened it, which says nothing of this request.
    const call = parent ? ambient.run({}, () => startCall(runtime, start)) : startCall(runtime, start);
    open.set(id, call);
    call.within(handle);
  };
  transport.send = (message, options) => {
    const call = message.method === undefined ? take(message.id) : undefined;
    if (!call) return send.call(transport, message, options);
    const { error, result } = message;
    // The monitor reads `isError` from the result.
    if (error) call.fail(error.message);
    else call.succeed(result);
    runtime.delivery.spans.hurry();
    const named = result && { result: { ...result, _meta: { ...result._meta, [BAGGAGE_KEY]: call.marker } } };
    return send.call(transport, { ...message, ...named }, options);
  };
  transport.onclose = () => {
    for (const id of [...open.keys()]) take(id)?.fail("the connection closed during the call");
    onclose?.call(transport);
  };
}
