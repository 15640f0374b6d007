// The Vercel AI SDK's own attributes, up to version 6. From 7 on it follows the GenAI conventions.

import { contentOf, dig } from "../../engine/results/values.js";
import { readMessages } from "../chat.js";
import { type Dialect, type RawSpan, textOf } from "../raw-span.js";
import { type Chat, chatIn, said, talkOf } from "../talk.js";
import { callOf } from "../tool-call.js";

export const vercel: Dialect = (span) => {
  const { attributes, budget } = span;
  const operation = textOf(attributes, "ai.operationId") ?? span.name;
  const reply = textOf(attributes, "ai.response.text");
  if (operation === "ai.generateText" || operation === "ai.streamText") {
    return { isAgent: true, reply, talk: talkOf(span, () => promptOf(span), said("assistant", reply, span)) };
  }
  if (operation === "ai.generateText.doGenerate" || operation === "ai.streamText.doStream") {
    const history = (): Chat => chatIn(attributes.get("ai.prompt.messages"), span);
    return { isModel: true, talk: talkOf(span, history, said("assistant", reply, span)) };
  }
  if (operation !== "ai.toolCall") return attributes.has("ai.operationId") ? {} : undefined;
  const fields = {
    tool: textOf(attributes, "ai.toolCall.name"),
    toolCallId: textOf(attributes, "ai.toolCall.id"),
    args: contentOf(attributes.get("ai.toolCall.args") ?? attributes.get("ai.toolCall.input"), budget),
    result: contentOf(attributes.get("ai.toolCall.result") ?? attributes.get("ai.toolCall.output"), budget),
  };
  return { call: callOf(span, fields), layer: "vercel" };
};

/** The options that the application gave: `messages`, or a `prompt` that is text or messages. */
function promptOf(span: RawSpan): Chat {
  const { value } = contentOf(span.attributes.get("ai.prompt"), span.budget);
  const prompt = dig(value, "messages") ?? dig(value, "prompt");
  return Array.isArray(prompt) ? readMessages(prompt) : said("user", prompt, span);
}
