// OpenInference: OpenAI Agents, LangChain, CrewAI, the Claude Agent SDK and others.

import { lastTurn, nodeCalls } from "../../engine/results/langchain.js";
import { fromBlocks, isWrapped } from "../../engine/results/results.js";
import { type Content, contentOf, dig, digText, hasOnly } from "../../engine/results/values.js";
import { isRow } from "../../lib/json.js";
import type { Announcement, Span } from "../../model/span.js";
import { type ChatMessage, flattenedList, readMessages } from "../chat.js";
import { type Dialect, type RawSpan, textOf } from "../raw-span.js";
import { type Chat, graphTalk, said, talkOf } from "../talk.js";
import { callOf } from "../tool-call.js";

/** OpenAI Agents reports these as tools, though no tool runs. */
const NOT_A_CALL = /^(?:handoff(?: to |$)|mcp_tools$|MCP List Tools|execute_tool \(merged)/i;
/** These frameworks give a tool's result as content blocks. */
const GIVES_BLOCKS = /claude.agent|openai.agents/;
const REDACTED = "__REDACTED__";

export const openInference: Dialect = (span) => {
  switch (span.attributes.get("openinference.span.kind")) {
    case undefined:
      return undefined;
    case "TOOL":
      return NOT_A_CALL.test(span.name) ? {} : tool(span);
    case "LLM":
      return model(span);
    case "AGENT":
      // A node is one agent of several, which may hand over to the next.
      return span.parentId && span.attributes.has("graph.node.id") ? {} : turn(span);
    case "CHAIN": {
      if (isWholeGraph(span)) return turn(span);
      return { announces: nodeCalls(span.attributes.get("input.value"), span.budget) };
    }
    default:
      return {};
  }
};

function tool(span: RawSpan): Partial<Span> {
  const { attributes, budget } = span;
  const input = attributes.get("input.value");
  const parsed = contentOf(input, budget);
  // LangChain's instrumentation gives a lone string argument without its key.
  const type = attributes.get("input.mime_type") ?? (span.scope.includes("langchain") ? "text/plain" : undefined);
  const bare = parsed.value !== undefined && !isRow(parsed.value) && type === "text/plain";
  const toolCallId =
    textOf(attributes, "tool.id") ??
    textOf(attributes, "tool_call.id") ??
    digText(contentOf(attributes.get("metadata"), budget).value, "lc_tool_call_id");
  const args = bare ? { value: input } : parsed;
  const call = callOf(span, { tool: textOf(attributes, "tool.name"), toolCallId, args, result: resultOf(span) });
  return { call, layer: "openinference", lacks: bare ? "key" : undefined };
}

function resultOf({ attributes, budget, scope }: RawSpan): Content {
  const output = contentOf(attributes.get("output.value"), budget);
  const { value } = output;
  // LangChain's callbacks get a tool's result as `{output}`.
  if (hasOnly(value, ["output"]) && value.output !== undefined) {
    return scope.includes("langchain") || isWrapped(value.output, budget) ? { value: value.output } : output;
  }
  if (!GIVES_BLOCKS.test(scope)) return output;
  if (Array.isArray(value)) return fromBlocks(value, budget);
  const isBlock = hasOnly(value, ["type", "text", "annotations", "meta", "_meta"]) && value.type === "text";
  return isBlock ? fromBlocks([value], budget) : output;
}

function chatAt({ attributes }: RawSpan, prefix: string, role?: "assistant"): ChatMessage[] {
  const chat = readMessages(flattenedList(attributes, prefix), role);
  return chat.map((message) => (message.text === REDACTED ? { ...message, text: "" } : message));
}

function model(span: RawSpan): Partial<Span> {
  const output = chatAt(span, "llm.output_messages", "assistant");
  const talk = talkOf(span, () => chatAt(span, "llm.input_messages"), output);
  const announces = output.flatMap(({ calls }) =>
    calls.flatMap(({ tool, id, value }): Announcement[] =>
      tool ? [{ tool, toolCallId: id, args: contentOf(value, span.budget).value }] : [],
    ),
  );
  if (announces.length > 0) return { isModel: true, talk, announces };
  return { isModel: true, talk, reply: output.findLast(({ text }) => text)?.text };
}

/** A graph's own span takes messages as its nodes do, but only theirs name a node. A crew is a whole too. */
function isWholeGraph({ attributes, name }: RawSpan): boolean {
  const metadata = textOf(attributes, "metadata") ?? "";
  if (metadata.includes('"langgraph_node"')) return false;
  return (
    name === "LangGraph" ||
    attributes.has("crew_tasks") ||
    /^\{\s*"messages"/.test(textOf(attributes, "input.value") ?? "")
  );
}

function turn(span: RawSpan): Partial<Span> {
  const { attributes, budget } = span;
  const output = attributes.get("output.value");
  const { value } = contentOf(output, budget);
  const isCrew = typeof dig(value, "raw") === "string";
  if (!isCrew && isRow(value) && value.messages) {
    return { isAgent: true, reply: lastTurn(value).reply, talk: graphTalk(span, value) };
  }
  const reply = isCrew ? digText(value, "raw") : value === undefined ? undefined : digText(output);
  const answers = chatAt(span, "llm.output_messages", "assistant");
  const talk = talkOf(span, () => requestOf(span), answers.length > 0 ? answers : said("assistant", reply, span));
  return { isAgent: true, reply, talk };
}

/** What an agent was asked: plain text, or a crew's first task. */
function requestOf(span: RawSpan): Chat {
  const { attributes, budget } = span;
  const task = dig(contentOf(attributes.get("crew_tasks"), budget).value, 0, "description");
  const isText = attributes.get("input.mime_type") !== "application/json";
  return said("user", task ?? (isText ? attributes.get("input.value") : undefined), span);
}
