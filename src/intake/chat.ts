// Reads chat messages in the forms that providers and frameworks write them in.

import { fieldsOf, isFrom } from "../engine/results/langchain.js";
import { dig, digText, listOf } from "../engine/results/values.js";
import { isRow, type Json, type Row } from "../lib/json.js";
import type { Message } from "../model/message.js";
import type { Attributes } from "./raw-span.js";

/** A tool's call or result in a message. Arguments and results may still be JSON text. */
export interface ToolPart {
  id?: string;
  tool?: string;
  value?: Json;
}

export interface ChatMessage {
  /** Absent for a system prompt or a tool's message. */
  role?: Message["role"];
  text: string;
  calls: ToolPart[];
  results: ToolPart[];
}

const ROLES = new Map<string | undefined, Message["role"]>([
  ["user", "user"],
  ["human", "user"],
  ["assistant", "assistant"],
  ["ai", "assistant"],
  ["model", "assistant"],
]);
const TEXT_TYPE = /^(?:text|input_text|output_text)$/;
const CALL_TYPE = /^(?:tool[_-]call|tool_use|function_call)$/;
const RESULT_TYPE = /^(?:tool_call_response|tool[_-]result|function_call_output)$/;

function firstOf(value: Json | undefined, ...names: string[]): Json | undefined {
  return names.map((name) => dig(value, name)).find((found) => found !== undefined && found !== null);
}

function toolPart(part: Json | undefined, ...valueNames: string[]): ToolPart {
  const named = dig(part, "function") ?? part;
  return {
    id: digText(firstOf(part, "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "id")),
    tool: digText(firstOf(named, "name", "toolName")),
    value: firstOf(named, ...valueNames),
  };
}

const callPart = (part: Json | undefined): ToolPart => toolPart(part, "arguments", "args", "input");
const resultPart = (part: Json | undefined): ToolPart => toolPart(part, "response", "result", "output", "content");

function roleOf(message: Json): string | undefined {
  if (isFrom(message, "human", "HumanMessage")) return "user";
  if (isFrom(message, "ai", "AIMessage")) return "assistant";
  return isFrom(message, "tool", "ToolMessage") ? "tool" : digText(fieldsOf(message), "role")?.toLowerCase();
}

/** `otherwise` is the role of a message that names none. */
export function readMessage(given: Json, otherwise?: Message["role"]): ChatMessage {
  const fields = fieldsOf(given);
  const role = roleOf(given) ?? otherwise;
  const content = firstOf(fields, "parts", "content", "contents", "text");
  const calls = listOf(dig(fields, "tool_calls")).map(callPart);
  const isResult = dig(fields, "tool_call_id") || typeof content === "string";
  const results: ToolPart[] = role === "tool" && isResult ? [resultPart(fields)] : [];
  const callsAreListed = calls.length > 0;
  const texts: string[] = [];
  for (const part of Array.isArray(content) ? content : [content]) {
    const type = digText(part, "type");
    const call = CALL_TYPE.test(type ?? "") ? part : firstOf(part, "toolUse", "function_call", "functionCall");
    const result = RESULT_TYPE.test(type ?? "")
      ? part
      : firstOf(part, "toolResult", "function_response", "functionResponse");
    if (typeof part === "string") texts.push(part);
    else if (call) calls.push(...(callsAreListed ? [] : [callPart(call)]));
    else if (result) results.push(resultPart(result));
    else if (TEXT_TYPE.test(type ?? "text") && dig(part, "thought") !== true) {
      texts.push(digText(firstOf(part, "text", "content")) ?? "");
    }
  }
  // Some providers hand a tool's result back as the user's message, with the tool's own text beside it.
  const speaker = results.length > 0 && calls.length === 0 && role !== "assistant" ? undefined : ROLES.get(role);
  return { role: speaker, text: texts.filter(Boolean).join("\n").trim(), calls, results };
}

export function readMessages(list: Json | undefined, otherwise?: Message["role"]): ChatMessage[] {
  return listOf(list).map((message) => readMessage(message, otherwise));
}

/** Words of OpenInference's keys that only name the kind of the item before them. */
const ITEM_WORDS = new Set(["message", "message_content", "tool_call"]);
const MAX_KEY_STEPS = 8;

/** A list that was written as one attribute for each field, such as `gen_ai.prompt.0.role`. */
export function flattenedList(attributes: Attributes, prefix: string): Json[] {
  const root: Row = Object.create(null);
  for (const [key, value] of attributes) {
    if (!key.startsWith(`${prefix}.`)) continue;
    const steps = key.slice(prefix.length + 1).split(".", MAX_KEY_STEPS);
    const path = steps.filter((step) => !ITEM_WORDS.has(step));
    let parent = root;
    for (const step of path.slice(0, -1)) {
      const child = parent[step];
      parent = parent[step] = isRow(child) && !Object.getPrototypeOf(child) ? child : Object.create(null);
    }
    parent[path.at(-1) ?? ""] = value;
  }
  return listOf(withLists(root));
}

/** Turns objects whose names are all numbers into lists. Such names come in numeric order. */
function withLists(value: Json): Json {
  if (!isRow(value) || Object.getPrototypeOf(value)) return value;
  const entries = Object.entries(value).map(([name, item]) => [name, withLists(item)] as const);
  return entries.every(([name]) => /^\d+$/.test(name)) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}
