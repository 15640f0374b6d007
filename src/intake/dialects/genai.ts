// OpenTelemetry's GenAI conventions, which the SDK writes too.
import { type Dialect, type RawSpan, textOf } from "../raw-span.js";
import { type CallFields, callOf, contentOf, dig, messageText } from "../values.js";

export const genAi: Dialect = (span, maxDepth) => {
  const { attributes } = span;
  const operation = attributes.get("gen_ai.operation.name");
  if (operation === "execute_tool" || (operation === undefined && isToolSpan(span))) {
    return { call: callOf(span, toolFields(span, maxDepth), maxDepth), layer: "genai" };
  }
  if (operation === undefined) return undefined;
  const messages = contentOf(attributes.get("gen_ai.output.messages"), maxDepth).value;
  const reply = messageText(dig(messages, -1, "parts"));
  return { isAgent: operation === "invoke_agent" || operation === "invoke_workflow" || undefined, reply };
};

function isToolSpan({ attributes, name }: RawSpan): boolean {
  return attributes.has("gen_ai.tool.name") || name.startsWith("execute_tool ");
}

export function toolFields({ attributes, name }: RawSpan, maxDepth: number): CallFields {
  return {
    // The conventions name a span "{operation} {tool}".
    tool: textOf(attributes, "gen_ai.tool.name") ?? name.slice(name.indexOf(" ") + 1),
    toolCallId: textOf(attributes, "gen_ai.tool.call.id"),
    args: contentOf(attributes.get("gen_ai.tool.call.arguments"), maxDepth),
    result: contentOf(attributes.get("gen_ai.tool.call.result"), maxDepth),
  };
}
