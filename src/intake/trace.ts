import type { Span, TracePart } from "../model/span.js";

/**
 * Parts one trace's spans by run, in start order. A trace with no sign of an agent has no parts.
 * `linked` are spans of other traces that share a `link` with one of these.
 */
export function splitTrace(_spans: Span[], _linked: Span[] = []): TracePart[] {
  throw new Error("intake is not built yet");
}
