// Traceloop (OpenLLMetry): its LangChain and MCP instrumentations, and its own decorators.
import { createHash } from "node:crypto";
import type { Budget } from "../../engine/results/budget.js";
import { lastTurn, nodeCalls } from "../../engine/results/langchain.js";
import { isWrapped, unwrap } from "../../engine/results/results.js";
import { type Content, contentOf, dig, digText, hasOnly } from "../../engine/results/values.js";
import { canonicalJson, isRow, type Json } from "../../lib/json.js";
import type { Span } from "../../model/span.js";
import { type Dialect, type RawSpan, textOf } from "../raw-span.js";
import { graphTalk } from "../talk.js";
import { callOf } from "../tool-call.js";
import { genAi } from "./genai.js";

const INPUT = "traceloop.entity.input";
const OUTPUT = "traceloop.entity.output";
const TOOL_CLASS = /^(?:Dynamic)?(?:Structured)?Tool$/;
const GRAPH = /^workflow Compiled(?:State)?Graph$|^LangGraph\.workflow$/;

export const traceloop: Dialect = (span) => {
  const { attributes } = span;
  const kind = attributes.get("traceloop.span.kind");
  if (kind === undefined) return undefined;
  if (kind === "tool" || attributes.get("gen_ai.operation.name") === "execute_tool") return tool(span);
  if (GRAPH.test(span.name)) return graph(span);
  if (kind === "agent") return { isAgent: true };
  if (attributes.get("gen_ai.operation.name") === "chat") return genAi(span);
  const announces = nodeCalls(attributes.get(INPUT), span.budget);
  return announces ? { announces, link: linkOf(span, announces[0]?.args) } : {};
};

function tool(span: RawSpan): Partial<Span> {
  const { attributes, budget } = span;
  const input = contentOf(attributes.get(INPUT) ?? attributes.get("gen_ai.tool.call.arguments"), budget);
  const output = contentOf(attributes.get(OUTPUT) ?? attributes.get("gen_ai.tool.call.result"), budget);
  const name = textOf(attributes, "gen_ai.tool.name") ?? textOf(attributes, "traceloop.entity.name");
  if (dig(input.value, "tool_name") !== undefined) {
    const args = { value: dig(input.value, "arguments") ?? {} };
    const text = dig(output.value, "result");
    const result = text === undefined ? output : contentOf(text, budget);
    const failed = dig(output.value, "is_error") === true;
    return { call: callOf(span, { tool: name, args, result: { ...result, failed } }), layer: "traceloop-mcp" };
  }
  const args = argumentsOf(input, budget);
  const toolCallId = textOf(attributes, "gen_ai.tool.call.id") ?? digText(input.value, "kwargs", "tool_call_id");
  const result = unwrap({ ...resultOf(output, budget), toolCallId }, budget);
  const call = callOf(span, { tool: result.tool ?? name, toolCallId: result.toolCallId, args, result });
  const lacks = TOOL_CLASS.test(call.tool) ? "name" : undefined;
  return { call, layer: "traceloop", lacks, link: linkOf(span, args.value) };
}

/** LangChain for Python gives the result beside the callback's other arguments. */
function resultOf(output: Content, budget: Budget): Content {
  const { value } = output;
  if (!hasOnly(value, ["output", "kwargs"]) || value.output === undefined) return output;
  return isRow(value.kwargs) || isWrapped(value.output, budget) ? contentOf(value.output, budget) : output;
}

/** The input is the function's argument list: `{args, kwargs}`, or `{inputs}` from LangChain for Python. */
function argumentsOf(input: Content, budget: Budget): Content {
  const { value } = input;
  if (!isRow(value)) return input;
  if (value.input_str !== undefined) return contentOf(value.inputs ?? value.input_str, budget);
  if (!Array.isArray(value.args)) return input;
  if (value.args.length === 0) return { value: value.kwargs ?? {} };
  const named = isRow(value.kwargs) && Object.keys(value.kwargs).length > 0;
  return value.args.length === 1 && !named ? contentOf(value.args[0], budget) : input;
}

function graph(span: RawSpan): Partial<Span> {
  const { value } = contentOf(span.attributes.get(OUTPUT), span.budget);
  const state = dig(value, "outputs") ?? value;
  const { reply, call } = lastTurn(state);
  const talk = graphTalk(span, state);
  // With no span around it, the graph's calls are in other traces. Alone it would look like a turn that claims
  // success and did nothing, so its reply goes to its last call instead.
  const link = call && linkOf(span, call.args);
  return call && link ? { reply, talk, announces: [call], link } : { isAgent: true, reply, talk };
}

/** A span with no parent is a trace of its own, and only the arguments tie it to the rest of its call. */
function linkOf(span: RawSpan, args: Json | undefined): string | undefined {
  if (span.parentId || args === undefined) return undefined;
  const identity = canonicalJson([span.resource.get("service.name"), args]);
  return createHash("sha256").update(identity).digest("hex").slice(0, 32);
}
