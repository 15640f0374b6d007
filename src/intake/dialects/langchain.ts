// LangChain's own serialisation, which both OpenInference and Traceloop pass on.
import type { Json } from "../../lib/json.js";
import type { Announcement } from "../../model/span.js";
import { type CallFields, type Content, contentOf, dig, digText, messageText } from "../values.js";

/** A message's fields: under `kwargs` in JavaScript, under `data` or at the top in Python. */
function fieldsOf(message: Json | undefined): Json | undefined {
  return dig(message, "kwargs") ?? dig(message, "data") ?? message;
}

function isFrom(message: Json | undefined, type: string, className: string): boolean {
  return dig(fieldsOf(message), "type") === type || digText(message, "id", -1)?.startsWith(className) === true;
}

/** Reads a tool's output where it is a ToolMessage. */
export function toolMessage(output: Content, maxDepth: number): Omit<CallFields, "args"> | undefined {
  const message = dig(output.value, "output") ?? output.value;
  const fields = fieldsOf(message);
  const toolCallId = digText(fields, "tool_call_id");
  if (!toolCallId || !isFrom(message, "tool", "ToolMessage")) return undefined;
  const content = dig(fields, "content");
  const text = Array.isArray(content) && content.length === 1 ? messageText(content) : undefined;
  return {
    tool: digText(fields, "name"),
    toolCallId,
    result: content === "" ? { value: "" } : contentOf(text ?? content, maxDepth),
    failed: dig(fields, "status") === "error",
  };
}

function announcementOf(toolCall: Json | undefined): Announcement | undefined {
  const tool = digText(toolCall, "name");
  return tool ? { tool, toolCallId: digText(toolCall, "id"), args: dig(toolCall, "args") } : undefined;
}

/** The call that a LangGraph `tools` node was given. Other inputs are histories, and are not parsed. */
export function nodeCall(input: Json | undefined, maxDepth: number): Announcement | undefined {
  if (typeof input !== "string" || !input.includes('"lg_tool_call"')) return undefined;
  return announcementOf(dig(contentOf(input, maxDepth).value, "lg_tool_call"));
}

/** How a graph's latest turn ended: what the model said last, and the last call that it made. */
export function lastTurn(output: Json | undefined): { reply?: string; call?: Announcement } {
  const messages = dig(output, "messages");
  if (!Array.isArray(messages)) return {};
  const turn = messages.slice(messages.findLastIndex((message) => isFrom(message, "human", "HumanMessage")) + 1);
  const said = turn.filter((message) => isFrom(message, "ai", "AIMessage")).map(fieldsOf);
  return {
    reply: messageText(dig(said.at(-1), "content")),
    call: said.map((fields) => announcementOf(dig(fields, "tool_calls", -1))).findLast(Boolean),
  };
}
