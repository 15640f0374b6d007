// Traceloop (OpenLLMetry): its LangChain and MCP instrumentations, and its own decorators.
import { createHash } from "node:crypto";
import { canonicalJson, isRow, type Json } from "../../lib/json.js";
import type { Span } from "../../model/span.js";
import { type Dialect, type RawSpan, textOf } from "../raw-span.js";
import { type Content, callOf, contentOf, dig } from "../values.js";
import { lastTurn, nodeCall, toolMessage } from "./langchain.js";

const INPUT = "traceloop.entity.input";
const OUTPUT = "traceloop.entity.output";
const TOOL_CLASS = /^(?:Dynamic)?(?:Structured)?Tool$/;
const GRAPH = /^workflow Compiled(?:State)?Graph$|^LangGraph\.workflow$/;

export const traceloop: Dialect = (span, maxDepth) => {
  const { attributes } = span;
  const kind = attributes.get("traceloop.span.kind");
  if (kind === undefined) return undefined;
  if (kind === "tool" || attributes.get("gen_ai.operation.name") === "execute_tool") return tool(span, maxDepth);
  if (GRAPH.test(span.name)) return graph(span, maxDepth);
  if (kind === "agent") return { isAgent: true };
  const call = nodeCall(attributes.get(INPUT), maxDepth);
  return call ? { announces: [call], link: linkOf(span, call.args) } : {};
};

function tool(span: RawSpan, maxDepth: number): Partial<Span> {
  const { attributes } = span;
  const input = contentOf(attributes.get(INPUT) ?? attributes.get("gen_ai.tool.call.arguments"), maxDepth);
  const output = contentOf(attributes.get(OUTPUT) ?? attributes.get("gen_ai.tool.call.result"), maxDepth);
  const name = textOf(attributes, "gen_ai.tool.name") ?? textOf(attributes, "traceloop.entity.name");
  if (dig(input.value, "tool_name") !== undefined) {
    const args = { value: dig(input.value, "arguments") ?? {} };
    const text = dig(output.value, "result");
    const result = text === undefined ? output : contentOf(text, maxDepth);
    const failed = dig(output.value, "is_error") === true;
    return { call: callOf(span, { tool: name, args, result, failed }, maxDepth), layer: "traceloop-mcp" };
  }
  const message = toolMessage(output, maxDepth);
  const args = argumentsOf(input, maxDepth);
  const call = callOf(span, { result: output, ...message, tool: message?.tool ?? name, args }, maxDepth);
  const lacks = TOOL_CLASS.test(call.tool) ? "name" : undefined;
  return { call, layer: "traceloop", lacks, link: linkOf(span, args.value) };
}

/** The input is the function's argument list: `{args, kwargs}`, or `{inputs}` from LangChain for Python. */
function argumentsOf(input: Content, maxDepth: number): Content {
  const { value } = input;
  if (!isRow(value)) return input;
  if (value.input_str !== undefined) return contentOf(value.inputs ?? value.input_str, maxDepth);
  if (!Array.isArray(value.args)) return input;
  if (value.args.length === 0) return { value: value.kwargs ?? {} };
  const named = isRow(value.kwargs) && Object.keys(value.kwargs).length > 0;
  return value.args.length === 1 && !named ? contentOf(value.args[0], maxDepth) : input;
}

function graph(span: RawSpan, maxDepth: number): Partial<Span> {
  const { reply, call } = lastTurn(contentOf(span.attributes.get(OUTPUT), maxDepth).value);
  // With no span around it, the graph's calls are in other traces. Alone it would look like a turn that claims
  // success and did nothing, so its reply goes to its last call instead.
  const link = call && linkOf(span, call.args);
  return call && link ? { reply, announces: [call], link } : { isAgent: true, reply };
}

/** A span with no parent is a trace of its own, and only the arguments tie it to the rest of its call. */
function linkOf(span: RawSpan, args: Json | undefined): string | undefined {
  if (span.parentId || args === undefined) return undefined;
  const identity = canonicalJson([span.resource.get("service.name"), args]);
  return createHash("sha256").update(identity).digest("hex").slice(0, 32);
}
