import type { Budget } from "../engine/results/budget.js";
import type { Json } from "../lib/json.js";
import type { Span } from "../model/span.js";

export type Attributes = Map<string, Json>;

export interface SpanEvent {
  name: string;
  attributes: Attributes;
}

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
  /** The status message. */
  message: string;
  attributes: Attributes;
  events: SpanEvent[];
  budget: Budget;
  scope: string;
  resource: Attributes;
}

/** What OTLP carries, by the last step of its HTTP path. */
export const SIGNALS = ["traces", "logs", "metrics"] as const;
export type Signal = (typeof SIGNALS)[number];

/**
 * A log record is read as a span. `parentId` is the span that it was emitted under, `name` its event's name, and its
 * start and end are when it happened and when it was observed. Its body is this attribute.
 */
export const LOG_BODY = "body";

export function emptySpan(budget: Budget, scope: string, resource: Attributes): RawSpan {
  return {
    traceId: "",
    spanId: "",
    parentId: "",
    name: "",
    kind: 0,
    startMs: 0,
    endMs: 0,
    failed: false,
    message: "",
    attributes: new Map(),
    events: [],
    budget,
    scope,
    resource,
  };
}

/** Gets each span of a request, or the reason why it cannot be read. */
export type SpanSink = (span: RawSpan | string) => void;

/** Reads what a span says in one convention, or gives undefined where the span is not written in it. */
export type Dialect = (span: RawSpan) => Partial<Span> | undefined;

export const STATUS_ERROR = 2;

const NEVER_READ =
  /^(?:llm\.(?:prompt|invocation|token)|ai\.(?:prompt\.toolChoice|usage)|gen_ai\.(?:system_|usage|request)|exception\.stacktrace)/;
const HISTORY =
  /^(?:llm\.input_messages|ai\.prompt(?!\.tools)|gen_ai\.(?:input|prompt)|gcp\.vertex\.agent\.llm_request)/;

/** Prompts and histories are most of a request's bytes, and only the conversation needs them. */
export function isUnread(key: string, keepsMessages: boolean): boolean {
  return NEVER_READ.test(key) || (!keepsMessages && HISTORY.test(key));
}

/** An attribute of the last event that has it. */
export function fromEvents({ events }: RawSpan, key: string, eventName?: string): Json | undefined {
  return events
    .findLast(({ name, attributes }) => attributes.has(key) && (eventName === undefined || name === eventName))
    ?.attributes.get(key);
}

export function textOf(attributes: Attributes, key: string): string | undefined {
  const value = attributes.get(key);
  if (typeof value === "number") return String(value);
  return typeof value === "string" && value !== "" ? value : undefined;
}
