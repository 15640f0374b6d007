// Google's Agent Development Kit. Its spans follow the GenAI conventions, but may keep content under its own names.

import { isWrapped, type Outcome } from "../../engine/results/results.js";
import { type Content, contentOf, dig, digText, hasOnly, NOT_RECORDED } from "../../engine/results/values.js";
import { isRow } from "../../lib/json.js";
import type { Span } from "../../model/span.js";
import { readMessage } from "../chat.js";
import { type Dialect, type RawSpan, textOf } from "../raw-span.js";
import { chatIn, replyIn, talkOf } from "../talk.js";
import { callOf } from "../tool-call.js";
import { toolFields } from "./genai.js";

const OWN = "gcp.vertex.agent";
const PLACEHOLDER = /^(?:N\/A|<not (?:specified|serializable)>)$/;
const ASKS_FOR_APPROVAL = /^This tool call requires confirmation/;

export const googleAdk: Dialect = (span) => {
  const { attributes, name } = span;
  if (span.scope !== OWN && !attributes.has(`${OWN}.tool_response`) && !attributes.has(`${OWN}.llm_response`)) {
    return undefined;
  }
  // It stands for the joint answer of parallel calls, which each have a span too.
  if (name === "execute_tool (merged)" || attributes.get("gen_ai.tool.name") === "(merged tools)") return {};
  if (name.startsWith("execute_tool") || attributes.has("gen_ai.tool.name")) return tool(span);
  if (name === "call_llm") return model(span);
  return name.startsWith("agent_run ") ? { isAgent: true } : undefined;
};

function tool(span: RawSpan): Partial<Span> {
  const { attributes, budget } = span;
  const fields = toolFields(span);
  const [args, response] = [attributes.get(`${OWN}.tool_call_args`), attributes.get(`${OWN}.tool_response`)];
  // With content turned off, both are written as empty objects.
  if (args !== "{}" || response !== "{}") {
    if (fields.args.hidden) fields.args = unlessPlaceholder(contentOf(args, budget));
    if (fields.result.hidden) fields.result = contentOf(response, budget);
  }
  const answered = !PLACEHOLDER.test(textOf(attributes, "gen_ai.tool.call.id") ?? "");
  // A long-running tool gives no answer until its result comes in from outside.
  const result = answered ? outcomeOf(fields.result, span) : { paused: !span.failed };
  const call = callOf(span, { ...fields, toolCallId: answered ? fields.toolCallId : undefined, result });
  return { call, layer: "genai" };
}

function unlessPlaceholder(content: Content): Content {
  return PLACEHOLDER.test(digText(content.value) ?? "") ? { hidden: NOT_RECORDED } : content;
}

/** ADK reports its own refusals as `{error}`, and puts whatever is no dictionary under `result`. */
function outcomeOf(response: Content, { budget }: RawSpan): Outcome {
  const { value } = response;
  const error = hasOnly(value, ["error"]) ? digText(value, "error") : undefined;
  if (error) return ASKS_FOR_APPROVAL.test(error) ? { paused: true } : { value: error, failed: true };
  const inner = hasOnly(value, ["result"]) ? value.result : undefined;
  const isBoxed = inner !== undefined && (!isRow(inner) || isWrapped(inner, budget));
  return unlessPlaceholder(isBoxed ? { value: inner } : response);
}

function model(span: RawSpan): Partial<Span> {
  const { attributes, budget } = span;
  const content = dig(contentOf(attributes.get(`${OWN}.llm_response`), budget).value, "content");
  const output = content ? [readMessage(content, "assistant")] : [];
  // An agent that takes over is told of the one before it in messages that pose as the user's.
  const history = () =>
    chatIn(attributes.get(`${OWN}.llm_request`), span, undefined, "contents")?.filter(
      ({ text }) => !text.startsWith("For context:"),
    );
  const reply = output.some(({ calls }) => calls.length > 0) ? undefined : replyIn(output);
  return { isModel: true, reply, talk: talkOf(span, history, output) };
}
