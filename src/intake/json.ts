// Reads an export request of spans or logs in OTLP's JSON encoding.

import { Budget, TOO_MANY_ITEMS } from "../engine/results/budget.js";
import {
  fieldOf,
  isObject,
  itemsOf,
  LargeJson,
  measureJson,
  type Piece,
  syntaxProblem,
} from "../engine/results/json-text.js";
import { dig } from "../engine/results/values.js";
import { InputError } from "../lib/errors.js";
import { exactNumber, isRow, type Json } from "../lib/json.js";
import {
  type Attributes,
  emptySpan,
  isUnread,
  LOG_BODY,
  type RawSpan,
  type Signal,
  type SpanEvent,
  type SpanSink,
  STATUS_ERROR,
} from "./raw-span.js";
import type { IntakeSettings } from "./settings.js";

/** The levels of JSON around an event's attribute, and those that each level of its value adds. */
const ENVELOPE_LEVELS = 13;
const LEVELS_PER_VALUE = 4;
/** The most items of JSON that one item of a structured value takes: a field, its key, its value and its list. */
const JSON_ITEMS_PER_ITEM = 5;

/** An integer that the parser would round. It cannot match inside a string, where the quote would be escaped. */
const LONG_INTEGER = /("intValue"\s*:\s*)(-?\d{16,})(?=\s*[,}])/g;

const SPAN_KINDS = ["UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT"].map((kind) => `SPAN_KIND_${kind}`);

const SPANS = { resources: "resourceSpans", scopes: "scopeSpans", items: "spans", read: readSpan };
const LOGS = { resources: "resourceLogs", scopes: "scopeLogs", items: "logRecords", read: readLogRecord };

export function decodeJson(body: Buffer, settings: IntakeSettings, sink: SpanSink, signal: Signal = "traces"): void {
  const { resources, scopes, items, read } = signal === "logs" ? LOGS : SPANS;
  try {
    for (const resourceSpans of listAt(parse(body, settings), resources)) {
      const resource = attributesOf(fieldOf(resourceSpans, "resource"), new Budget(settings));
      for (const scopeSpans of listAt(resourceSpans, scopes)) {
        const scope = stringOf(fieldOf(fieldOf(scopeSpans, "scope"), "name"));
        for (const item of listAt(scopeSpans, items))
          sink(orReason(item, () => read(item, scope, resource, new Budget(settings))));
      }
    }
  } catch (error) {
    if (error instanceof SyntaxError) throw new InputError(`the body is not JSON: ${syntaxProblem(error)}`);
    throw error instanceof RangeError ? new InputError(`the body is too large: ${error.message}`) : error;
  }
}

function parse(body: Buffer, { maxDepth, maxItems, maxSpans }: IntakeSettings): Piece {
  const text = new TextDecoder().decode(body).trim() || "{}";
  const { items, depth } = measureJson(text);
  if (depth > ENVELOPE_LEVELS + LEVELS_PER_VALUE * maxDepth) {
    throw new InputError(`the body nests deeper than ${maxDepth} levels of values`);
  }
  const atOnce = Math.max(maxItems * JSON_ITEMS_PER_ITEM, maxSpans);
  return LargeJson.or(text, items, atOnce, (piece) => JSON.parse(piece.replace(LONG_INTEGER, '$1"$2"')));
}

function listAt(parent: Piece, key: string): Iterable<Piece> {
  const list = isObject(parent) ? itemsOf(fieldOf(parent, key) ?? []) : undefined;
  if (!list) throw new InputError(`the body is not OTLP: expected an object with the list "${key}"`);
  return list;
}

function orReason(item: Piece, read: () => RawSpan): RawSpan | string {
  if (!isObject(item)) return "it is not an object";
  try {
    return itemsOf(fieldOf(item, "attributes") ?? []) ? read() : "its attributes are not a list";
  } catch (error) {
    if (error instanceof RangeError) return error.message;
    throw error;
  }
}

function readSpan(span: Piece, scope: string, resource: Attributes, budget: Budget): RawSpan {
  const text = (name: string): string => stringOf(fieldOf(span, name));
  const [status, kind] = [fieldOf(span, "status"), fieldOf(span, "kind")];
  const code = stringOf(fieldOf(status, "code"));
  return {
    traceId: text("traceId").toLowerCase(),
    spanId: text("spanId").toLowerCase(),
    parentId: text("parentSpanId").toLowerCase(),
    name: text("name"),
    kind: typeof kind === "number" ? kind : SPAN_KINDS.indexOf(stringOf(kind)),
    startMs: Number(text("startTimeUnixNano")) / 1e6,
    endMs: Number(text("endTimeUnixNano")) / 1e6,
    failed: Number(code) === STATUS_ERROR || code === "STATUS_CODE_ERROR",
    message: stringOf(fieldOf(status, "message")),
    attributes: attributesOf(span, budget),
    events: Array.from(itemsOf(fieldOf(span, "events")) ?? [], (event) => eventOf(event, budget)),
    budget,
    scope,
    resource,
  };
}

function readLogRecord(record: Piece, scope: string, resource: Attributes, budget: Budget): RawSpan {
  const text = (name: string): string => stringOf(fieldOf(record, name));
  const attributes = attributesOf(record, budget);
  addValue(attributes, LOG_BODY, fieldOf(record, "body"), budget);
  return {
    ...emptySpan(budget, scope, resource),
    traceId: text("traceId").toLowerCase(),
    parentId: text("spanId").toLowerCase(),
    name: text("eventName"),
    startMs: Number(text("timeUnixNano")) / 1e6,
    endMs: Number(text("observedTimeUnixNano")) / 1e6,
    attributes,
  };
}

function eventOf(event: Piece, budget: Budget): SpanEvent {
  budget.countEntry();
  return { name: stringOf(fieldOf(event, "name")), attributes: attributesOf(event, budget) };
}

function attributesOf(owner: Piece | undefined, budget: Budget): Attributes {
  const attributes: Attributes = new Map();
  for (const item of itemsOf(fieldOf(owner, "attributes")) ?? []) {
    budget.countEntry();
    const key = fieldOf(item, "key");
    if (typeof key !== "string" || isUnread(key, budget.settings.messages)) continue;
    addValue(attributes, key, fieldOf(item, "value"), budget);
  }
  return attributes;
}

function addValue(into: Attributes, key: string, given: Piece | undefined, budget: Budget): void {
  const count = { items: 0 };
  const value = given instanceof LargeJson ? TOO_MANY_ITEMS : anyValue(given, count);
  const fits = count.items <= budget.room;
  if (fits) budget.spent += count.items;
  if (value !== null) into.set(key, fits ? value : TOO_MANY_ITEMS);
}

function anyValue(value: Json | undefined, count: { items: number }): Json {
  if (!isRow(value)) return null;
  if (typeof value.stringValue === "string") return value.stringValue;
  if (typeof value.boolValue === "boolean") return value.boolValue;
  const number = value.intValue ?? value.doubleValue;
  if (typeof number === "number") return number;
  if (typeof number === "string") return Number.isFinite(Number(number)) ? exactNumber(number) : number;
  if (!value.arrayValue && !value.kvlistValue) return typeof value.bytesValue === "string" ? value.bytesValue : null;
  const values = dig(value.arrayValue || value.kvlistValue, "values");
  const items = Array.isArray(values) ? values : [];
  count.items += items.length;
  if (value.arrayValue) return items.map((item) => anyValue(item, count));
  return Object.fromEntries(items.map((item) => [stringOf(dig(item, "key")), anyValue(dig(item, "value"), count)]));
}

function stringOf(value: Piece | undefined): string {
  return typeof value === "string" || typeof value === "number" ? String(value) : "";
}
