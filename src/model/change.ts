import { z } from "zod";
import { Row } from "../lib/json.js";

/** The source of posted snapshots. */
export const SNAPSHOTS = "snapshots";

export const Op = z.enum(["insert", "update", "delete", "truncate"]);
export type Op = z.infer<typeof Op>;

/** What happened to one row. A truncate has an empty key and no images. */
export const RowChange = z.object({
  /** Bare for schema `public`, else `schema.table`. */
  table: z.string(),
  op: Op,
  key: Row,
  before: Row.nullable(),
  after: Row.nullable(),
});
export type RowChange = z.infer<typeof RowChange>;

/** The trace context that a write claims. */
export const Marker = z.object({
  traceId: z.string(),
  spanId: z.string(),
  /** `tool`: set for a tool call, so the write is an agent's. `comment`: read from SQL that any traced code may send. */
  via: z.enum(["tool", "comment", "snapshot"]),
});
export type Marker = z.infer<typeof Marker>;

const TextsByColumn = z.record(z.string(), z.string());

/** Postgres's own text of each value that its image does not spell exactly, such as `{"a": 1.10}`. Undo needs it. */
export const ExactTexts = z.object({ before: TextsByColumn.optional(), after: TextsByColumn.optional() });
export type ExactTexts = z.infer<typeof ExactTexts>;

/** One committed row change. */
export const Change = RowChange.extend({
  source: z.string(),
  /** Unique in its source. Sorting positions as text gives the order of changes. */
  position: z.string(),
  committedAtMs: z.number(),
  /** Null for other people's writes. */
  marker: Marker.nullable(),
  /** On every marked change of a table with a JSON or array column. The first release kept none. */
  texts: ExactTexts.optional(),
});
export type Change = z.infer<typeof Change>;

/** A change of one run, with the id of the call that made it, or null when no such call is known. */
export const RunChange = Change.omit({ marker: true }).extend({ call: z.string().nullable() });
export type RunChange = z.infer<typeof RunChange>;
