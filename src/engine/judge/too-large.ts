// What can be said of a run whose changes were counted and not read.
import type { ChangeCount } from "../../model/evidence.js";
import { TOO_LARGE } from "../rules/labels.js";
import type { Evaluation } from "./evaluation.js";
import { PAST, plural } from "./wording.js";

const MAX_LISTED = 5;

/** Names the largest writes, since one of them is most likely what went wrong. */
export function reportTooLarge({ report, calls }: Evaluation, counts: ChangeCount[]): void {
  const lead = "The run is too large to judge";
  if (counts.length === 0) report.find(TOO_LARGE, { kind: "extra_effect", message: `${lead}. Look at its trace.` });
  for (const { call, table, op, rows } of counts.toSorted((a, b) => b.rows - a.rows).slice(0, MAX_LISTED)) {
    const what = op === "truncate" ? `truncated ${table}` : `${PAST[op]} ${plural(rows, "row")} of ${table}`;
    const message = `${lead}: ${calls.get(call ?? "")?.tool ?? "it"} ${what}.`;
    report.find(TOO_LARGE, { kind: "extra_effect", call, table, actual: rows, message });
  }
}
