// Arrays and JSON.
import { canonicalJson, exactNumber, isRow, type Json, nestsDeeperThan, parseJson } from "../../lib/json.js";
import { compareLists, type Kind, type Reading, readAll } from "./kind.js";
import { Exact } from "./numbers.js";

const MAX_DIMENSIONS = 6;
const MAX_ARRAY_TEXT_LENGTH = 20_000;
const MAX_JSON_DEPTH = 200;
const ARRAY_TOKEN = /"((?:[^"\\]|\\.)*)"|[{},]|[^\s{},"](?:[^{},"]*[^\s{},"])?/gs;

interface ArrayValue {
  /** Row by row. Each is in a list of one, which is empty for NULL. */
  items: unknown[][];
  dimensions: number[];
}

function parseOrUndefined(text: string): Json | undefined {
  try {
    return nestsDeeperThan(MAX_JSON_DEPTH, text) ? undefined : parseJson(text);
  } catch {
    return undefined;
  }
}

/** Reads Postgres's own spelling, such as `{a,"b c",NULL}`. */
function parseArray(text: string): Json | undefined {
  if (text.length > MAX_ARRAY_TEXT_LENGTH || !text.trimStart().startsWith("{")) return undefined;
  const asJson = (token: string, quoted?: string): string => {
    if (quoted !== undefined) return JSON.stringify(quoted.replace(/\\(.)/gs, "$1"));
    if ("{},".includes(token)) return token === "{" ? "[" : token === "}" ? "]" : token;
    return /^null$/i.test(token) ? "null" : token.includes("\\") ? "?" : JSON.stringify(token);
  };
  return parseOrUndefined(text.replace(ARRAY_TOKEN, asJson));
}

export function arrayKind(element: Kind): Kind<ArrayValue> {
  const readWith = (read: Kind["read"]) => (value: Json) => {
    const list = typeof value === "string" ? parseArray(value) : value;
    if (!Array.isArray(list)) return typeof value === "string" && /^\s*[{[]/.test(value) ? undefined : null;
    const dimensions = [list.length];
    const depth = element.family === "json" ? 1 : MAX_DIMENSIONS;
    for (let [first] = list; Array.isArray(first) && dimensions.length < depth; [first] = first)
      dimensions.push(first.length);
    const items = readAll(
      (list as unknown[]).flat(dimensions.length - 1).map((item): Reading<unknown[]> => {
        if (item === null) return [];
        const reading = read(item as NonNullable<Json>);
        return reading === null || reading === undefined ? reading : [reading];
      }),
    );
    return items && { items, dimensions: items.length > 0 ? dimensions : [] };
  };
  const compareItems = (a: unknown[], b: unknown[]): number | undefined =>
    a.length > 0 && b.length > 0 ? element.compare?.(a[0], b[0]) : b.length - a.length;
  return {
    name: `array of ${element.name}`,
    family: "other",
    precedence: 10 + (element.precedence ?? 0),
    read: readWith(element.read),
    readCell: readWith(element.readCell ?? element.read),
    key: ({ items, dimensions }) => JSON.stringify([dimensions, items.map((item) => item.map(element.key))]),
    vague: ({ items }) => items.some((item) => item.some((value) => element.vague?.(value))),
    compare(a, b) {
      const order = compareLists(a.items, b.items, compareItems);
      if (order !== 0) return order;
      return a.dimensions.length - b.dimensions.length || compareLists(a.dimensions, b.dimensions, (x, y) => x - y);
    },
    store: ({ items, dimensions }) => ({
      items: items.map((item) => item.map((value) => element.store?.(value) ?? value)),
      dimensions,
    }),
  };
}

/** A number too long for a double has come as its text. */
function isJsonNumber(value: Json): value is number | string {
  if (typeof value !== "string") return typeof value === "number";
  return /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d{1,6})?$/i.test(value) && exactNumber(value) === value;
}

function jsonKey(value: Json): string {
  if (isJsonNumber(value)) return String(new Exact(value));
  if (Array.isArray(value)) return `[${value.map(jsonKey)}]`;
  if (!isRow(value)) return canonicalJson(value);
  const names = Object.keys(value).sort();
  return `{${names.map((name) => `${JSON.stringify(name)}:${jsonKey(value[name] as Json)}`)}}`;
}

export const JSON_KIND: Kind<NonNullable<Json>> = {
  name: "JSON",
  family: "json",
  read: (value) => value,
  key: jsonKey,
  compare: (a, b) => (isJsonNumber(a) && isJsonNumber(b) ? new Exact(a).cmp(b) : undefined),
};

/** Text that meets a JSON column may be a JSON string, or the text of any JSON value. */
export function jsonSpeltBy(value: Json): Json | undefined {
  return typeof value === "string" ? parseOrUndefined(value) : undefined;
}
