import type { Json } from "../lib/json.js";
import type { Span } from "../model/span.js";

export type Attributes = Map<string, Json>;

/** A span as either encoding gives it, not yet checked. */
export interface RawSpan {
  traceId: string;
  spanId: string;
  parentId: string;
  name: string;
  kind: number;
  startMs: number;
  endMs: number;
  failed: boolean;
  /** The status message, else that of the last exception. */
  message: string;
  attributes: Attributes;
  scope: string;
  resource: Attributes;
}

/** Gets each span of a request, or the reason why it cannot be read. */
export type SpanSink = (span: RawSpan | string) => void;

/** Reads what a span says in one convention, or gives undefined where the span is not written in it. */
export type Dialect = (span: RawSpan, maxDepth: number) => Partial<Span> | undefined;

export const STATUS_ERROR = 2;

const UNREAD =
  /^(?:llm\.(?:input_messages|tools|prompt|invocation|token)|ai\.(?:prompt|usage)|gen_ai\.(?:input|prompt|system_|usage|request|tool\.definitions)|exception\.stacktrace)/;

/** Prompts and histories are most of a request's bytes, and no dialect needs them. */
export function isUnread(key: string): boolean {
  return UNREAD.test(key);
}

export function textOf(attributes: Attributes, key: string): string | undefined {
  const value = attributes.get(key);
  if (typeof value === "number") return String(value);
  return typeof value === "string" && value !== "" ? value : undefined;
}
