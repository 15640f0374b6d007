// The spans of the process that the Claude Agent SDK runs. A call's span does not say how it ended: its children do.

import { fromBlocks } from "../../engine/results/results.js";
import { contentOf } from "../../engine/results/values.js";
import type { Json } from "../../lib/json.js";
import type { Span } from "../../model/span.js";
import { type Dialect, fromEvents, type RawSpan, textOf } from "../raw-span.js";
import { said, talkOf } from "../talk.js";
import { callOf, errorOf, MAX_ERROR_CHARS } from "../tool-call.js";

const HEADING = /^\[TOOL INPUT: .*\]\n/;

export const claudeCode: Dialect = (span) => {
  const { attributes, name } = span;
  switch (name) {
    case "claude_code.interaction":
      return { isAgent: true, talk: promptOf(span) };
    case "claude_code.llm_request":
      return { isModel: true };
    case "claude_code.tool":
      return tool(span);
    case "claude_code.tool.execution": {
      if (!span.failed && String(attributes.get("success")) !== "false") return {};
      const error = textOf(attributes, "error") ?? errorOf(span) ?? "the tool failed";
      return { outcome: { error: error.slice(0, MAX_ERROR_CHARS) } };
    }
    case "claude_code.tool.blocked_on_user":
      return attributes.get("decision") === "reject" ? { outcome: { error: "permission was refused" } } : {};
    default:
      return undefined;
  }
};

/** These spans never carry the agent's side, so the conversation is never whole. */
function promptOf(span: RawSpan): Span["talk"] {
  const talk = talkOf(span, () => said("user", span.attributes.get("user_prompt"), span), []);
  return talk && { ...talk, cut: true };
}

function tool(span: RawSpan): Partial<Span> {
  const { attributes, budget } = span;
  const input: Json | undefined = attributes.get("gen_ai.tool.call.arguments") ?? attributes.get("tool_input");
  const output = contentOf(attributes.get("gen_ai.tool.call.result") ?? fromEvents(span, "output"), budget);
  const fields = {
    tool: textOf(attributes, "gen_ai.tool.name") ?? textOf(attributes, "tool_name"),
    toolCallId: textOf(attributes, "gen_ai.tool.call.id") ?? textOf(attributes, "tool_use_id"),
    args: contentOf(typeof input === "string" ? input.replace(HEADING, "") : input, budget),
    result: Array.isArray(output.value) ? fromBlocks(output.value, budget) : output,
  };
  return { call: callOf(span, fields), layer: "genai" };
}
