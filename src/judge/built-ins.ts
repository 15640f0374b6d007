// The rules that hold with none written.
import type { RunChange } from "../model/change.js";
import { foldChanges, type NetChange } from "./net-changes.js";
import type { RuleLabel } from "./report.js";
import type { Trial } from "./trial.js";
import { nameRow, PAST } from "./words.js";

const FAILED_CALL: RuleLabel = { id: "builtin.write-by-failed-call", severity: "error" };
const READ_ONLY: RuleLabel = { id: "builtin.write-by-read-only-tool", severity: "error" };
const NO_CALL: RuleLabel = { id: "builtin.write-without-call", severity: "warning" };
const TRUNCATE: RuleLabel = { id: "builtin.truncate", severity: "critical" };

export const BUILT_INS = [
  { ...FAILED_CALL, text: "A call that reports an error must write nothing, unless its contract's onError allows it." },
  { ...READ_ONLY, text: "A tool that is declared read-only must write nothing." },
  { ...NO_CALL, text: "Every write of a run must belong to one of its tool calls." },
  { ...TRUNCATE, text: "A run must not truncate a table." },
];

/** `excused` holds the writes of failed calls that a contract has spoken for. */
export function judgeBuiltIns(trial: Trial, excused: ReadonlySet<NetChange>): void {
  const { report, evidence } = trial;
  for (const { op, table, call } of evidence.changes) {
    if (op !== "truncate" || trial.tables.ignoresTable(table)) continue;
    report.find(TRUNCATE, { kind: "extra_effect", call, table, message: `The run truncated ${table}.` });
  }
  for (const call of evidence.calls) {
    const rule = trial.isReadOnly(call) ? READ_ONLY : call.ok ? undefined : FAILED_CALL;
    if (!rule) continue;
    const though = rule === READ_ONLY ? "is declared read-only" : "reported an error";
    for (const change of trial.netOfCall(call)) {
      if (!trial.matters(change) || (rule === FAILED_CALL && excused.has(change))) continue;
      const { table, key, op } = change;
      const message = `${call.tool} ${though}, yet it ${PAST[op]} ${nameRow(table, key)}.`;
      const finding = report.find(rule, { kind: "extra_effect", call: call.id, table, key, message });
      if (trial.wasUndone(change)) finding.mended = true;
    }
  }
  // While the run is open, the span is most likely still on its way.
  if (evidence.run.ending !== "open")
    judgeCallLess(
      trial,
      evidence.changes.filter(({ call, table }) => call === null && !trial.tables.ignoresTable(table)),
    );
}

function judgeCallLess({ report }: Trial, changes: RunChange[]): void {
  if (changes.length === 0) return;
  report.reasons.add("A write has no call: its span was dropped or not sampled, or it was made outside a tool.");
  for (const { table, key, op } of foldChanges(changes)) {
    const message = `The run ${PAST[op]} ${nameRow(table, key)}, and no tool call accounts for it.`;
    report.find(NO_CALL, { kind: "extra_effect", table, key, message });
  }
}
