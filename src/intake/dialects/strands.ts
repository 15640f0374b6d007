// Strands Agents, which puts a tool's arguments and result into span events, and the result into content blocks.

import { fromBlocks } from "../../engine/results/results.js";
import { type Content, contentOf, dig } from "../../engine/results/values.js";
import type { Span } from "../../model/span.js";
import { type Dialect, fromEvents, type RawSpan } from "../raw-span.js";
import { callOf } from "../tool-call.js";
import { messagesOn, toolFields } from "./genai.js";

/** What an interrupted agent gives as its answer: the list of its interrupts, as Python prints it. */
const INTERRUPTS = /^\[\{'id': 'v1:/;

export const strands: Dialect = (span) => {
  const { attributes } = span;
  const isOwn = span.scope.startsWith("strands") || attributes.get("gen_ai.system") === "strands-agents";
  const operation = attributes.get("gen_ai.operation.name");
  if (operation === "execute_tool" && (isOwn || span.events.some(({ name }) => name === "gen_ai.tool.message"))) {
    return tool(span, isOwn);
  }
  if (!isOwn || operation !== "invoke_agent") return undefined;
  const { reply, talk } = messagesOn(span);
  return INTERRUPTS.test(reply ?? "") ? { isAgent: true } : { isAgent: true, reply, talk };
};

function tool(span: RawSpan, isOwn: boolean): Partial<Span> {
  const { attributes, budget } = span;
  const fields = toolFields(span);
  const inPart = (key: string, name: string): Content => {
    const messages = contentOf(attributes.get(key) ?? fromEvents(span, key), budget);
    return messages.hidden ? messages : contentOf(dig(messages.value, 0, "parts", 0, name), budget);
  };
  const given = (direct: Content, event: string, key: string, otherwise: () => Content): Content => {
    const inEvent = fromEvents(span, key, event);
    if (inEvent !== undefined) return contentOf(inEvent, budget);
    return direct.hidden ? otherwise() : direct;
  };
  const args = given(fields.args, "gen_ai.tool.message", "content", () => inPart("gen_ai.input.messages", "arguments"));
  const blocks = given(fields.result, "gen_ai.choice", "message", () => inPart("gen_ai.output.messages", "response"));
  const status = attributes.get("gen_ai.tool.status") ?? attributes.get("tool.status");
  const result = {
    ...(blocks.hidden ? blocks : fromBlocks(blocks.value, budget)),
    failed: status === "error",
    // An interrupted tool's span ends well, with neither a status nor a result.
    paused: isOwn && status === undefined && blocks.hidden !== undefined && !span.failed,
  };
  return { call: callOf(span, { ...fields, args, result }), layer: "genai" };
}
