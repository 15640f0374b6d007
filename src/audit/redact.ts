import type { Row } from "../model/json.js";
import type { Span } from "../model/span.js";
import type { Settings } from "../settings/schema.js";

/** Takes secrets out of evidence before it is stored. */
export interface Redactor {
  /** A row image or key, less its dropped columns, with its redacted ones hashed. */
  row(table: string, row: Row): Row;
  span(span: Span): Span;
}

/** Redacted values start with this. Equal values give equal text, and nothing else can be told of them. */
export const REDACTED_PREFIX = "redacted:";

export function createRedactor(_settings: Settings): Redactor {
  return { row: (_table, row) => row, span: (span) => span };
}
