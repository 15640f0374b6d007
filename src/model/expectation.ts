import { z } from "zod";
import { Row } from "../lib/json.js";

export const ExpectedChange = z.object({
  table: z.string().min(1),
  op: z.enum(["insert", "update", "delete"]),
  /** May be left out of an insert, which then matches by content. */
  key: Row.optional(),
  before: Row.nullable().optional(),
  after: Row.nullable().optional(),
});
export type ExpectedChange = z.infer<typeof ExpectedChange>;

/** The required net changes of one run. Anything else that the run changed is an extra effect. */
export const Expectation = z.object({
  changes: z.array(ExpectedChange),
  /**
   * The benchmark's meaning: `after` is the whole row, text compares as text, and every list of scalars is unordered.
   * Otherwise `after` names only the columns that matter, and 10.1 equals "10.10".
   */
  exact: z.boolean().optional(),
  /** `content` matches inserts by their columns, for tables whose keys are generated. */
  matchInserts: z.enum(["key", "content"]).optional(),
  /** Columns left out of the comparison, by table. */
  ignore: z.record(z.string(), z.array(z.string())).optional(),
  /** List columns whose order does not matter, by table. */
  unordered: z.record(z.string(), z.array(z.string())).optional(),
});
export type Expectation = z.infer<typeof Expectation>;
