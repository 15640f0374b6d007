import type { Span } from "../model/span.js";

const HOLDING_VALUES = ["call", "announces", "expectation", "logged"] as const;

/**
 * The span with its values held as JSON text, and parsed whenever they are read. Parsed values can take twenty times
 * the bytes that they came in, and a request's spans all wait for the store together.
 */
export function packed(span: Span): Span {
  for (const key of HOLDING_VALUES) {
    const text = JSON.stringify(span[key]);
    if (text !== undefined) Object.defineProperty(span, key, { get: () => JSON.parse(text) });
  }
  return span;
}
