// OpenTelemetry's MCP conventions, as FastMCP writes them. Client and server each report the call.
import type { Dialect } from "../raw-span.js";
import { callOf } from "../tool-call.js";
import { toolFields } from "./genai.js";

const SERVER_KIND = 2;

export const mcp: Dialect = (span) => {
  if (span.attributes.get("mcp.method.name") !== "tools/call") return undefined;
  const layer = span.kind === SERVER_KIND ? "mcp-server" : "mcp-client";
  return { call: callOf(span, toolFields(span)), layer };
};
