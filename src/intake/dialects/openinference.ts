// OpenInference: OpenAI Agents, LangChain and others.
import { isRow } from "../../lib/json.js";
import type { Announcement, Span } from "../../model/span.js";
import { type Dialect, type RawSpan, textOf } from "../raw-span.js";
import { callOf, contentOf, digText } from "../values.js";
import { lastTurn, nodeCall, toolMessage } from "./langchain.js";

const MESSAGE = "llm.output_messages.0.message";

/** OpenAI Agents reports these as tools, though no tool runs. */
const NOT_A_CALL = /^(?:handoff(?: to |$)|mcp_tools$|MCP List Tools)/i;

export const openInference: Dialect = (span, maxDepth) => {
  switch (span.attributes.get("openinference.span.kind")) {
    case undefined:
      return undefined;
    case "TOOL":
      return NOT_A_CALL.test(span.name) ? {} : tool(span, maxDepth);
    case "LLM":
      return model(span, maxDepth);
    case "AGENT":
      // A node is one agent of several, which may hand over to the next.
      return span.parentId && span.attributes.has("graph.node.id") ? {} : turn(span, maxDepth);
    case "CHAIN": {
      if (isWholeGraph(span)) return turn(span, maxDepth);
      const call = nodeCall(span.attributes.get("input.value"), maxDepth);
      return { announces: call && [call] };
    }
    default:
      return {};
  }
};

function tool(span: RawSpan, maxDepth: number): Partial<Span> {
  const { attributes } = span;
  const input = attributes.get("input.value");
  const parsed = contentOf(input, maxDepth);
  // LangChain's instrumentation gives a lone string argument without its key.
  const bare = parsed.value !== undefined && !isRow(parsed.value) && attributes.get("input.mime_type") === "text/plain";
  const result = contentOf(attributes.get("output.value"), maxDepth);
  const message = toolMessage(result, maxDepth);
  const fields = {
    result,
    ...message,
    tool: textOf(attributes, "tool.name"),
    toolCallId: message?.toolCallId ?? textOf(attributes, "tool.id") ?? textOf(attributes, "tool_call.id"),
    args: bare ? { value: input } : parsed,
  };
  return { call: callOf(span, fields, maxDepth), layer: "openinference", lacks: bare ? "key" : undefined };
}

function model({ attributes }: RawSpan, maxDepth: number): Partial<Span> {
  const announces: Announcement[] = [];
  for (;;) {
    const prefix = `${MESSAGE}.tool_calls.${announces.length}.tool_call`;
    const tool = textOf(attributes, `${prefix}.function.name`);
    if (!tool) break;
    const args = contentOf(attributes.get(`${prefix}.function.arguments`), maxDepth).value;
    announces.push({ tool, toolCallId: textOf(attributes, `${prefix}.id`), args });
  }
  if (announces.length > 0) return { announces };
  const reply = attributes.get(`${MESSAGE}.content`) ?? attributes.get(`${MESSAGE}.contents.0.message_content.text`);
  return { reply: digText(contentOf(reply, maxDepth).hidden ? undefined : reply) };
}

/** A graph's own span takes messages as its nodes do, but only theirs name a node. */
function isWholeGraph({ attributes, name }: RawSpan): boolean {
  const metadata = textOf(attributes, "metadata") ?? "";
  if (metadata.includes('"langgraph_node"')) return false;
  return name === "LangGraph" || /^\{\s*"messages"/.test(textOf(attributes, "input.value") ?? "");
}

function turn({ attributes }: RawSpan, maxDepth: number): Partial<Span> {
  const output = attributes.get("output.value");
  const { value } = contentOf(output, maxDepth);
  if (isRow(value) && value.messages) return { isAgent: true, reply: lastTurn(value).reply };
  return { isAgent: true, reply: value === undefined ? undefined : digText(output) };
}
