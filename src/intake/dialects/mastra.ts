// Mastra, whose spans follow the GenAI conventions but keep messages and suspensions under its own names.

import { contentOf, dig, digText } from "../../engine/results/values.js";
import type { Span } from "../../model/span.js";
import { type ChatMessage, readMessage } from "../chat.js";
import type { Dialect, RawSpan } from "../raw-span.js";
import { chatIn, talkOf } from "../talk.js";
import { callOf } from "../tool-call.js";
import { messagesOn, toolFields } from "./genai.js";

/** Stands for a tool call in the text of a history. */
const CALL_MARK = /\[tool: [^\]]{1,200}\]/g;

export const mastra: Dialect = (span) => {
  const { attributes, budget } = span;
  switch (attributes.get("mastra.span.type")) {
    case "tool_call":
    case "mcp_tool_call":
      return tool(span);
    case "agent_run": {
      const { value } = contentOf(attributes.get("mastra.agent_run.output") ?? attributes.get("output"), budget);
      const toolCallId = dig(value, "status") === "suspended" ? digText(value, "toolCallId") : undefined;
      return {
        isAgent: true,
        reply: digText(value, "text"),
        outcome: toolCallId ? { toolCallId, paused: true } : undefined,
      };
    }
    case "model_step":
      return step(span);
    // It covers every step of a turn, and the calls between them.
    case "model_generation":
      return messagesOn(span);
    // Its step says the same, and has the answer too.
    case "model_inference":
      return {};
    default:
      return undefined;
  }
};

/** Before version 1, content is under `input` and `output`. */
function tool(span: RawSpan): Partial<Span> {
  const { attributes, budget } = span;
  const fields = toolFields(span);
  if (attributes.has("input")) fields.args = contentOf(attributes.get("input"), budget);
  if (attributes.has("output")) fields.result = contentOf(attributes.get("output"), budget);
  return { call: callOf(span, fields), layer: "genai" };
}

function step(span: RawSpan): Partial<Span> {
  const { attributes, budget } = span;
  const text = digText(contentOf(attributes.get("mastra.model_step.output"), budget).value, "text");
  const output = text ? [readMessage({ text }, "assistant")] : [];
  const history = () => chatIn(attributes.get("mastra.model_step.input"), span)?.map(withoutMarks);
  return { isModel: true, talk: talkOf(span, history, output) };
}

function withoutMarks(message: ChatMessage): ChatMessage {
  if (message.role !== "assistant") return message;
  const marks = message.text.match(CALL_MARK) ?? [];
  const text = message.text.replace(CALL_MARK, "").trim();
  return { ...message, text, calls: [...message.calls, ...marks.map(() => ({}))] };
}
