// The names of the tools that a span says were on offer. Their descriptions and schemas are not kept.
import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { Budget } from "../engine/results/budget.js";
import { contentOf, dig, digText, listOf } from "../engine/results/values.js";
import type { Json } from "../lib/json.js";
import { ATTRIBUTE } from "../model/protocol.js";
import type { RawSpan } from "./raw-span.js";

const MAX_OFFERS = 500;

const LISTS = [ATTRIBUTE.runTools, "gen_ai.tool.definitions", "gen_ai.agent.tools", "ai.prompt.tools"];
/** These have an attribute for each tool. */
const NUMBERED = [
  (place: number): string => `llm.tools.${place}.tool.json_schema`,
  (place: number): string => `llm.request.functions.${place}.name`,
];

/** Every request to a model repeats the same definitions. */
const parsed = new LRUCache<string, string[]>({
  maxSize: 1_000_000,
  sizeCalculation: (names) => names.reduce((sum, { length }) => sum + length, 100),
});

/** Definitions that cannot be read give no names, and are no gap: no verdict rests on them. */
export function offersOf({ attributes, budget }: RawSpan): string[] {
  function namesIn(value: Json | undefined): string[] {
    if (Array.isArray(value)) return value.slice(0, MAX_OFFERS).flatMap(namesIn);
    if (typeof value !== "string") return namesOfDefinition(value);
    if (!/^\s*[[{]/.test(value)) return /^\S+$/.test(value) && contentOf(value, budget).value ? [value] : [];
    const key = hash("sha1", value, "base64");
    // A budget of their own, so that large schemas leave the span's room to its evidence.
    const names = parsed.get(key) ?? namesInParsed(contentOf(value, new Budget(budget.settings)).value);
    parsed.set(key, names);
    return names;
  }
  const namesInParsed = (value: Json | undefined): string[] => (typeof value === "string" ? [] : namesIn(value));

  const values = LISTS.map((key) => attributes.get(key));
  for (const keyAt of NUMBERED) {
    for (let place = 0; place < MAX_OFFERS && attributes.has(keyAt(place)); place++) {
      values.push(attributes.get(keyAt(place)));
    }
  }
  return [...new Set(values.flatMap(namesIn))].slice(0, MAX_OFFERS);
}

/** As OpenAI, Anthropic, Bedrock or Gemini has it. A provider's own tool with no name is left out. */
function namesOfDefinition(definition: Json | undefined): string[] {
  if (definition === undefined) return [];
  const declared = listOf(dig(definition, "function_declarations") ?? dig(definition, "functionDeclarations"));
  return [definition, dig(definition, "function"), dig(definition, "toolSpec"), ...declared].flatMap(
    (named) => digText(named, "name") ?? [],
  );
}
