// LangChain's own serialisation, which OpenInference, Traceloop and the SDKs all pass on.
import { isRow, type Json, type Row } from "../../lib/json.js";
import type { Announcement } from "../../model/span.js";
import type { Budget } from "./budget.js";
import { contentOf, dig, digText, hasOnly, listOf, messageText } from "./values.js";

/** A message's fields: under `kwargs` in JavaScript, under `data` or at the top in Python. */
export function fieldsOf(message: Json | undefined): Json | undefined {
  return dig(message, "kwargs") ?? dig(message, "data") ?? message;
}

export function isFrom(message: Json | undefined, type: string, className: string): boolean {
  return (
    dig(message, "type") === type ||
    dig(fieldsOf(message), "type") === type ||
    digText(message, "id", -1)?.startsWith(className) === true
  );
}

export function toolMessageFields(message: Json | undefined): Row | undefined {
  const fields = fieldsOf(message);
  const isMessage = isRow(fields) && typeof fields.tool_call_id === "string" && "content" in fields;
  return isMessage && (isFrom(message, "tool", "ToolMessage") || fields.role === "tool") ? fields : undefined;
}

function isCommand(value: Json | undefined): value is Row {
  if (dig(value, "lg_name") === "Command") return true;
  // Python's has no mark of its own.
  if (!hasOnly(value, ["graph", "update", "resume", "goto"]) || !("update" in value)) return false;
  return ("graph" in value && "goto" in value) || messagesIn(value.update).length > 0;
}

/** An update is an object or a list of pairs, and any of its channels may hold one message or several. */
function messagesIn(update: Json | undefined): Row[] {
  const channels = isRow(update) ? Object.values(update) : listOf(update);
  const messages = channels.flatMap((item) => (Array.isArray(item) ? item.flat() : [item]));
  return messages.map((message) => toolMessageFields(message)).filter((fields) => fields !== undefined);
}

/** The fields of each ToolMessage in a Command, or in a list of Commands and messages. Undefined for anything else. */
export function commandMessages(value: Json): Row[] | undefined {
  const items = Array.isArray(value) ? value : [value];
  if (!items.some(isCommand) || !items.every((item) => isCommand(item) || toolMessageFields(item))) return undefined;
  return items.flatMap((item) => messagesIn(isCommand(item) ? item.update : [item]));
}

function announcementOf(toolCall: Json | undefined): Announcement | undefined {
  const tool = digText(toolCall, "name");
  return tool ? { tool, toolCallId: digText(toolCall, "id"), args: dig(toolCall, "args") } : undefined;
}

/** In JavaScript a node is given `lg_tool_call`, and in Python a list of calls or `tool_call`. */
const NODE_INPUT = /"lg_tool_call"|"tool_call_with_context"|^\[\{"name"/;

/** The calls that a LangGraph `tools` node was given. Other inputs are histories, and are not parsed. */
export function nodeCalls(input: Json | undefined, budget: Budget): Announcement[] | undefined {
  if (typeof input !== "string" || !NODE_INPUT.test(input)) return undefined;
  const { value } = contentOf(input, budget);
  const listed = listOf(value).filter((item) => dig(item, "type") === "tool_call");
  const calls = [dig(value, "lg_tool_call"), dig(value, "tool_call"), ...listed];
  const announces = calls.flatMap((call) => announcementOf(call) ?? []);
  return announces.length > 0 ? announces : undefined;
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
