// The checks that need no rule and know no domain.

import type { Evaluation } from "../judge/evaluation.js";
import type { Profile } from "../learn/learned-set.js";
import { findContradictions } from "./contradictions.js";
import { Inspection } from "./inspection.js";
import { findMissingWrites } from "./missing-writes.js";
import { findRepeats } from "./repeats.js";
import { findTooManyRows, findUnrelatedRows } from "./stray-rows.js";

export const STOCK_CHECKS: { id: string; text: string }[] = [
  { id: "stock.argument-contradicted", text: "A written row holds another value than the argument of the same name." },
  { id: "stock.result-contradicted", text: "A written row holds another value than the tool answered with." },
  { id: "stock.nothing-written", text: "A writing tool said OK and wrote nothing." },
  { id: "stock.unrelated-row", text: "A call changed a row that neither its arguments nor its result point to." },
  { id: "stock.repeated-effect", text: "The same row was inserted twice, or the same amount applied twice." },
  { id: "stock.too-many-rows", text: "A call wrote far more rows than its tool has been seen to." },
];

/** Runs every stock check that the evidence allows. */
export function inspect(evaluation: Evaluation, profileOf: (tool: string) => Profile | undefined): Inspection {
  const inspection = new Inspection(evaluation, profileOf);
  findTooManyRows(inspection);
  // With a change missing, the rows that are there may be half of the story.
  if (evaluation.evidence.changeCounts || evaluation.coverage.partial) return inspection;
  findContradictions(inspection);
  findMissingWrites(inspection);
  findUnrelatedRows(inspection);
  findRepeats(inspection);
  return inspection;
}
