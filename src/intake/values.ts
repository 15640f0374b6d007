// Arguments, results and messages, as instrumentations write them into attributes.

import { isRow, type Json, nestsDeeperThan, parseJson } from "../lib/json.js";
import type { Span } from "../model/span.js";
import type { RawSpan } from "./raw-span.js";

/** A value, or the reason why it is not known. */
export interface Content {
  value?: Json;
  hidden?: string;
}

const NOT_RECORDED = "the span does not record it";
const MAX_ERROR_CHARS = 2000;

const MAY_BE_JSON = /^\s*(?:[[{"\d-]|true|false|null)/;
const OPENS_AS_JSON = /^\s*(?:\{\s*(?:"|$)|\[\s*(?:[[{"]|-?[\d.]+\s*,|$)|"[^"]*$)/;
const REDACTED = /^(?:__REDACTED__|\[REDACTED\]|<redacted>)$/i;

export function dig(value: Json | undefined, ...path: (string | number)[]): Json | undefined {
  let found = value;
  for (const step of path) {
    if (typeof step === "number") found = Array.isArray(found) ? found.at(step) : undefined;
    else found = isRow(found) ? found[step] : undefined;
  }
  return found;
}

export function digText(value: Json | undefined, ...path: (string | number)[]): string | undefined {
  const found = dig(value, ...path);
  return typeof found === "string" && found !== "" ? found : undefined;
}

/** Reads a value that is structured, JSON text or plain text. */
export function contentOf(value: Json | undefined, maxDepth: number): Content {
  if (value === undefined || value === "") return { hidden: NOT_RECORDED };
  if (typeof value !== "string") return { value };
  if (REDACTED.test(value)) return { hidden: "the instrumentation redacted it" };
  if (!MAY_BE_JSON.test(value)) return { value };
  if (nestsDeeperThan(maxDepth, value)) return { hidden: `it nests deeper than ${maxDepth} levels` };
  try {
    return { value: parseJson(value) };
  } catch {
    if (!OPENS_AS_JSON.test(value)) return { value };
    return { hidden: `its JSON breaks off after ${value.length} characters, as at an attribute length limit` };
  }
}

/** The text of a message's content: a string, or a list of parts of which the last text counts. */
export function messageText(content: Json | undefined): string | undefined {
  if (!Array.isArray(content)) return digText(content);
  const part = content.findLast((item) => dig(item, "type") === "text");
  return digText(part, "text") ?? digText(part, "content");
}

const MCP_RESULT_KEYS = new Set(["content", "structuredContent", "isError", "_meta"]);

/** What an MCP tool answered, without the protocol's envelope. Any other result stays as it is. */
function unwrapMcp(result: Content, maxDepth: number): Content & { failed?: boolean } {
  const { value } = result;
  if (!isRow(value) || !Array.isArray(value.content)) return result;
  if (!Object.keys(value).every((key) => MCP_RESULT_KEYS.has(key))) return result;
  const failed = value.isError === true;
  if (value.structuredContent !== undefined) return { value: value.structuredContent, failed };
  const text = value.content.length === 1 ? messageText(value.content) : undefined;
  return { ...(text === undefined ? result : contentOf(text, maxDepth)), failed };
}

export interface CallFields {
  tool: string | undefined;
  toolCallId?: string;
  args: Content;
  result: Content;
  /** The result says that the call failed, whatever the span's status. */
  failed?: boolean;
}

export function callOf(span: RawSpan, fields: CallFields, maxDepth: number): NonNullable<Span["call"]> {
  const { args } = fields;
  const result = unwrapMcp(fields.result, maxDepth);
  const ok = !(span.failed || fields.failed || result.failed || span.attributes.has("error.type"));
  const hidden = { args: args.hidden, result: ok ? result.hidden : undefined };
  const error = span.message || digText(result.value) || digText(span.attributes.get("error.type"));
  return {
    tool: fields.tool || span.name || "unknown",
    toolCallId: fields.toolCallId,
    args: args.value,
    ok,
    result: ok ? result.value : undefined,
    error: ok ? undefined : error?.slice(0, MAX_ERROR_CHARS),
    hidden: hidden.args || hidden.result ? hidden : undefined,
  };
}
