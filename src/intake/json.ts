// Reads an ExportTraceServiceRequest in OTLP's JSON encoding.

import { InputError, messageOf } from "../lib/errors.js";
import { exactNumber, isRow, type Json, nestsDeeperThan, type Row } from "../lib/json.js";
import { type Attributes, isUnread, type RawSpan, type SpanSink, STATUS_ERROR, textOf } from "./raw-span.js";
import { dig } from "./values.js";

/** The levels of JSON around an event's attribute, and those that each level of its value adds. */
const ENVELOPE_LEVELS = 13;
const LEVELS_PER_VALUE = 4;

/** An integer that the parser would round. It cannot match inside a string, where the quote would be escaped. */
const LONG_INTEGER = /("intValue"\s*:\s*)(-?\d{16,})(?=\s*[,}])/g;

const SPAN_KINDS = ["UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT"].map((kind) => `SPAN_KIND_${kind}`);

export function decodeJson(body: Buffer, maxDepth: number, sink: SpanSink): void {
  for (const resourceSpans of listAt(parse(body, maxDepth), "resourceSpans")) {
    const resource = attributesOf(dig(resourceSpans, "resource", "attributes"));
    for (const scopeSpans of listAt(resourceSpans, "scopeSpans")) {
      const scope = stringOf(dig(scopeSpans, "scope", "name"));
      for (const span of listAt(scopeSpans, "spans")) {
        sink(isRow(span) ? readSpan(span, scope, resource) : "it is not an object");
      }
    }
  }
}

function parse(body: Buffer, maxDepth: number): Json {
  const text = new TextDecoder().decode(body);
  if (nestsDeeperThan(ENVELOPE_LEVELS + LEVELS_PER_VALUE * maxDepth, text)) {
    throw new InputError(`the body nests deeper than ${maxDepth} levels of values`);
  }
  try {
    return text === "" ? {} : JSON.parse(text.replace(LONG_INTEGER, '$1"$2"'));
  } catch (cause) {
    throw new InputError(`the body is not JSON: ${messageOf(cause)}`, { cause });
  }
}

function listAt(parent: Json, key: string): Json[] {
  const list = isRow(parent) ? (parent[key] ?? []) : undefined;
  if (!Array.isArray(list)) throw new InputError(`the body is not OTLP: expected an object with the list "${key}"`);
  return list;
}

function readSpan(span: Row, scope: string, resource: Attributes): RawSpan | string {
  if (!Array.isArray(span.attributes ?? [])) return "its attributes are not a list";
  const code = dig(span, "status", "code");
  const failed = Number(stringOf(code)) === STATUS_ERROR || code === "STATUS_CODE_ERROR";
  return {
    traceId: stringOf(span.traceId).toLowerCase(),
    spanId: stringOf(span.spanId).toLowerCase(),
    parentId: stringOf(span.parentSpanId).toLowerCase(),
    name: stringOf(span.name),
    kind: typeof span.kind === "number" ? span.kind : SPAN_KINDS.indexOf(stringOf(span.kind)),
    startMs: Number(stringOf(span.startTimeUnixNano)) / 1e6,
    endMs: Number(stringOf(span.endTimeUnixNano)) / 1e6,
    failed,
    message: stringOf(dig(span, "status", "message")) || lastException(span.events),
    attributes: attributesOf(span.attributes),
    scope,
    resource,
  };
}

function lastException(events: Json | undefined): string {
  const messages = itemsOf(events).map((event) => textOf(attributesOf(dig(event, "attributes")), "exception.message"));
  return messages.findLast(Boolean) ?? "";
}

function attributesOf(list: Json | undefined): Attributes {
  const attributes: Attributes = new Map();
  for (const item of itemsOf(list)) {
    if (!isRow(item) || typeof item.key !== "string" || isUnread(item.key)) continue;
    const value = anyValue(item.value);
    if (value !== null) attributes.set(item.key, value);
  }
  return attributes;
}

function anyValue(value: Json | undefined): Json {
  if (!isRow(value)) return null;
  if (typeof value.stringValue === "string") return value.stringValue;
  if (typeof value.boolValue === "boolean") return value.boolValue;
  const number = value.intValue ?? value.doubleValue;
  if (typeof number === "number") return number;
  if (typeof number === "string") return Number.isFinite(Number(number)) ? exactNumber(number) : number;
  if (value.arrayValue) return itemsOf(dig(value.arrayValue, "values")).map(anyValue);
  if (value.kvlistValue) {
    const items = itemsOf(dig(value.kvlistValue, "values"));
    return Object.fromEntries(items.map((item) => [stringOf(dig(item, "key")), anyValue(dig(item, "value"))]));
  }
  return typeof value.bytesValue === "string" ? value.bytesValue : null;
}

function itemsOf(list: Json | undefined): Json[] {
  return Array.isArray(list) ? list : [];
}

function stringOf(value: Json | undefined): string {
  return typeof value === "string" || typeof value === "number" ? String(value) : "";
}
