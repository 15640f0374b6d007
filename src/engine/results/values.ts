// Arguments, results and messages, as instrumentations write them into attributes.

import { isRow, type Json, parseJson, type Row } from "../../lib/json.js";
import { type Budget, TOO_MANY_ITEMS } from "./budget.js";
import { measureJson } from "./json-text.js";

/** A value, or the reason why it is not known. */
export interface Content {
  value?: Json;
  hidden?: string;
}

export const NOT_RECORDED = "the span does not record it";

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

export function listOf(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

/** Whether a value is an object with no fields but these. */
export function hasOnly(value: Json | undefined, names: readonly string[]): value is Row {
  if (!isRow(value)) return false;
  for (const name in value) if (!names.includes(name)) return false;
  return true;
}

export function tooManyItems(maxItems: number): string {
  return `it has too many items (intake.maxItems is ${maxItems})`;
}

/** Reads a value that is structured, JSON text or plain text. */
export function contentOf(value: Json | undefined, budget: Budget): Content {
  const { maxDepth, maxItems } = budget.settings;
  if (value === undefined || value === "") return { hidden: NOT_RECORDED };
  if (value === TOO_MANY_ITEMS) return { hidden: tooManyItems(maxItems) };
  if (typeof value !== "string") return { value };
  if (REDACTED.test(value)) return { hidden: "the instrumentation redacted it" };
  if (!MAY_BE_JSON.test(value)) return { value };
  const { items, depth } = measureJson(value);
  if (depth > maxDepth) return { hidden: `it nests deeper than ${maxDepth} levels` };
  if (items > budget.room) return { hidden: tooManyItems(maxItems) };
  budget.spent += items;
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
