// The Vercel AI SDK's own attributes, up to version 6. From 7 on it follows the GenAI conventions.
import { type Dialect, textOf } from "../raw-span.js";
import { callOf, contentOf } from "../values.js";

export const vercel: Dialect = (span, maxDepth) => {
  const { attributes } = span;
  const operation = textOf(attributes, "ai.operationId") ?? span.name;
  if (operation === "ai.generateText" || operation === "ai.streamText") {
    return { isAgent: true, reply: textOf(attributes, "ai.response.text") };
  }
  if (operation !== "ai.toolCall") return attributes.has("ai.operationId") ? {} : undefined;
  const fields = {
    tool: textOf(attributes, "ai.toolCall.name"),
    toolCallId: textOf(attributes, "ai.toolCall.id"),
    args: contentOf(attributes.get("ai.toolCall.args") ?? attributes.get("ai.toolCall.input"), maxDepth),
    result: contentOf(attributes.get("ai.toolCall.result") ?? attributes.get("ai.toolCall.output"), maxDepth),
  };
  return { call: callOf(span, fields, maxDepth), layer: "vercel" };
};
