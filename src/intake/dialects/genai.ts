// OpenTelemetry's GenAI conventions, which the SDK, Pydantic AI and Microsoft Agent Framework write too.

import type { Budget } from "../../engine/results/budget.js";
import { contentOf, dig } from "../../engine/results/values.js";
import { isRow, type Json } from "../../lib/json.js";
import type { Span } from "../../model/span.js";
import { type ChatMessage, flattenedList, readMessage, readMessages } from "../chat.js";
import { type Dialect, fromEvents, LOG_BODY, type RawSpan, type SpanEvent, textOf } from "../raw-span.js";
import { type Chat, chatIn, replyIn, said, talkOf } from "../talk.js";
import { type CallFields, callOf } from "../tool-call.js";

const MODEL_OPERATIONS = new Set<Json | undefined>(["chat", "generate_content", "text_completion", "completion"]);
const MESSAGE_EVENT = /^gen_ai\.(user|assistant|tool)\.message$/;

export const genAi: Dialect = (span) => {
  const { attributes } = span;
  const operation = attributes.get("gen_ai.operation.name") ?? attributes.get("llm.request.type");
  if (operation === "execute_tool" || (operation === undefined && isToolSpan(span))) {
    return { call: callOf(span, toolFields(span)), layer: "genai" };
  }
  if (MODEL_OPERATIONS.has(operation)) {
    // Any of a model's answers may turn out to be the reply. The older forms give theirs only where messages are kept.
    const isRead = span.budget.settings.messages || attributes.has("gen_ai.output.messages");
    return { isModel: true, ...(isRead && messagesOn(span)) };
  }
  if (operation === "invoke_agent" || operation === "invoke_workflow") return { isAgent: true, ...messagesOn(span) };
  // Before the conventions named operations, Pydantic AI told its runs by this alone.
  if (span.scope === "pydantic-ai" && span.name === "agent run") return { isAgent: true };
  if (operation !== undefined) return {};
  const { talk } = attributes.has("gen_ai.system") ? messagesOn(span) : {};
  return talk && { isModel: true, talk };
};

function isToolSpan({ attributes, name }: RawSpan): boolean {
  return attributes.has("gen_ai.tool.name") || name.startsWith("execute_tool ");
}

export function toolFields({ attributes, name, budget }: RawSpan): CallFields {
  return {
    // The conventions name a span "{operation} {tool}".
    tool: textOf(attributes, "gen_ai.tool.name") ?? name.slice(name.indexOf(" ") + 1),
    toolCallId: textOf(attributes, "gen_ai.tool.call.id"),
    // The second names are Pydantic AI's, up to version 2 of its instrumentation.
    args: contentOf(attributes.get("gen_ai.tool.call.arguments") ?? attributes.get("tool_arguments"), budget),
    result: contentOf(attributes.get("gen_ai.tool.call.result") ?? attributes.get("tool_response"), budget),
  };
}

/** The reply and the talk of a model's or an agent's span. */
export function messagesOn(span: RawSpan): Pick<Span, "reply" | "talk"> {
  const output = outputOf(span);
  return { reply: replyIn(output), talk: talkOf(span, () => inputOf(span), output) };
}

/** The conventions have put messages in one attribute, in an event each, and in an attribute for each field. */
export function inputOf(span: RawSpan): Chat {
  const { attributes, events, budget } = span;
  const list = attributes.get("gen_ai.input.messages") ?? fromEvents(span, "gen_ai.input.messages");
  if (list !== undefined) return chatIn(list, span);
  const fromEach = events.flatMap((event) => {
    const role = MESSAGE_EVENT.exec(event.name)?.[1];
    return role ? [eventMessage(event, role, budget)] : [];
  });
  return fromEach.length > 0 ? fromEach : olderForm(span, "gen_ai.prompt", "user");
}

export function outputOf(span: RawSpan): Chat {
  const { attributes, events, budget } = span;
  const list = attributes.get("gen_ai.output.messages") ?? fromEvents(span, "gen_ai.output.messages");
  if (list !== undefined) return chatIn(list, span, "assistant");
  const choice = events.find(({ name }) => name === "gen_ai.choice");
  return choice ? [eventMessage(choice, "assistant", budget)] : olderForm(span, "gen_ai.completion", "assistant");
}

function olderForm(span: RawSpan, key: string, role: "user" | "assistant"): Chat {
  const whole = span.attributes.get(key) ?? fromEvents(span, key);
  if (whole === undefined) {
    const messages = flattenedList(span.attributes, key).filter(isRow);
    return messages.map((message) => readMessage({ ...message, content: partsIn(message.content, span.budget) }, role));
  }
  const { value, hidden } = contentOf(whole, span.budget);
  if (hidden) return undefined;
  return dig(value, 0, "role") ? readMessages(value) : said(role, whole, span);
}

/** An event has the message's fields as its attributes, or all of them as JSON in one. */
function eventMessage({ attributes }: SpanEvent, role: string, budget: Budget): ChatMessage {
  const body = contentOf(attributes.get("gen_ai.event.content") ?? attributes.get(LOG_BODY), budget).value;
  const fields = isRow(body) ? body : Object.fromEntries(attributes);
  // Google's instrumentations give a whole message of their own form as the content.
  if (Array.isArray(dig(fields.content, "parts")))
    return readMessage(fields.content as Json, role === "user" ? role : "assistant");
  const { value } = contentOf(fields.message, budget);
  const message = isRow(value) && ("content" in value || "role" in value || "tool_calls" in value) ? value : fields;
  const content = partsIn(message.content ?? message["message.content"] ?? message.message, budget);
  const tool_calls = contentOf(message.tool_calls, budget).value ?? null;
  return readMessage({ role, content, tool_calls, tool_call_id: role === "tool" ? (message.id ?? null) : null });
}

/** Content is plain text, which may look like JSON, or a list of parts that was written as JSON. */
function partsIn(content: Json | undefined, budget: Budget): Json {
  if (typeof content !== "string" || !/^\[\s*\{\s*"/.test(content)) return content ?? null;
  const { value, hidden } = contentOf(content, budget);
  const isPart = (part: Json): boolean => isRow(part) && ("type" in part || Object.keys(part).length === 1);
  if (hidden) return null;
  return Array.isArray(value) && value.every(isPart) ? value : content;
}
