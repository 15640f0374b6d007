// The rules that hold with none written.

import type { RunChange } from "../../model/change.js";
import { FAILED_CALL, NO_CALL, READ_ONLY, TRUNCATE } from "../rules/labels.js";
import type { Evaluation } from "./evaluation.js";
import { foldChanges, type NetChange } from "./net-changes.js";
import { nameRow, PAST } from "./wording.js";

/** `excused` holds the writes of failed calls that a contract has spoken for. */
export function judgeBuiltIns(evaluation: Evaluation, excused: ReadonlySet<NetChange>): void {
  const { report, evidence, drift } = evaluation;
  for (const { op, table, call } of evidence.changes) {
    if (op !== "truncate" || evaluation.tables.ignoresTable(table)) continue;
    report.lasting.add(
      report.find(TRUNCATE, { kind: "extra_effect", call, table, message: `The run truncated ${table}.` }),
    );
  }
  for (const call of evidence.calls) {
    const rule = evaluation.isReadOnly(call) ? READ_ONLY : call.ok || call.paused ? undefined : FAILED_CALL;
    if (!rule) continue;
    const though = rule === READ_ONLY ? "is declared read-only" : "reported an error";
    for (const change of evaluation.netOfCall(call)) {
      if (!evaluation.matters(change) || (rule === FAILED_CALL && excused.has(change))) continue;
      const { table, key, op } = change;
      const renamed = drift.ofStrayTable(table) ?? drift.ofStrayColumns(table, evaluation.alteredColumns(change));
      if (renamed) {
        report.breaks(rule, renamed);
        continue;
      }
      const message = `${call.tool} ${though}, yet it ${PAST[op]} ${nameRow(table, key)}.`;
      const finding = report.find(rule, { kind: "extra_effect", call: call.id, table, key, message });
      if (evaluation.wasUndone(change)) finding.mended = true;
    }
  }
  // While the run is open, the span is most likely still on its way.
  if (evidence.run.ending !== "open")
    judgeCallLess(
      evaluation,
      evidence.changes.filter(({ call, table }) => call === null && !evaluation.tables.ignoresTable(table)),
    );
}

function judgeCallLess({ report }: Evaluation, changes: RunChange[]): void {
  if (changes.length === 0) return;
  report.reasons.add("A write has no call: its span was dropped or not sampled, or it was made outside a tool.");
  for (const { table, key, op } of foldChanges(changes)) {
    const message = `The run ${PAST[op]} ${nameRow(table, key)}, and no tool call accounts for it.`;
    report.find(NO_CALL, { kind: "extra_effect", table, key, message });
  }
}
