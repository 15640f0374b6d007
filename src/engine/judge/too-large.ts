// What can be said of a run that is past a limit.
import type { ChangeCount } from "../../model/evidence.js";
import { failsRun } from "../../model/verdict.js";
import { TOO_LARGE } from "../rules/labels.js";
import type { Evaluation } from "./evaluation.js";
import { PAST, plural } from "./wording.js";

const MAX_LISTED = 5;
const OVER_BUDGET = /the run (?:is too large for the rules|needs more than \d+ lookups)/;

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

/** A run that used up its steps or its lookups, and that pages for nothing else, needs a person all the same. */
export function reportOverBudget({ report }: Evaluation): void {
  const [limit] = [...report.reasons].flatMap((reason) => OVER_BUDGET.exec(reason) ?? []);
  if (limit === undefined || report.findings.some(failsRun)) return;
  report.find(TOO_LARGE, { kind: "extra_effect", message: `Some rules could not be judged, since ${limit}.` });
}
