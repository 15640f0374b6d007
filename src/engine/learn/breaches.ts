// Holds calls to a learned contract, with the judge that written contracts have.

import type { Call } from "../../model/call.js";
import type { Evidence } from "../../model/evidence.js";
import type { Finding } from "../../model/verdict.js";
import { judgeContracts } from "../judge/contracts.js";
import { Evaluation } from "../judge/evaluation.js";
import { MAX_CALLS, MAX_CHANGES } from "../judge/judge.js";
import { compileRules, type RuleSet } from "../rules/rule-set.js";

const NO_RULES = compileRules([]);
/** A call that wrote more is left to the stock check on the number of rows. */
export const MAX_ROWS_PER_CALL = 200;

/** Undefined for a run that is still open, or too large to judge. */
export function evaluationOf(evidence: Evidence, rules: RuleSet = NO_RULES): Evaluation | undefined {
  const { run, calls, changes } = evidence;
  if (run.ending === "open" || calls.length > MAX_CALLS || changes.length > MAX_CHANGES) return undefined;
  return new Evaluation(evidence, rules);
}

export function compileContract(text: string): RuleSet {
  return compileRules([{ path: "learned.yaml", text }]);
}

/** `written` is the run under the written rules, which say what to ignore. */
export function breachesOf(written: Evaluation, tool: string, contract: RuleSet): Finding[] {
  const { evidence, tables, coverage } = written;
  if (evidence.changeCounts || coverage.partial) return [];
  const isJudged = (call: Call): boolean =>
    call.tool === tool && !written.isReadOnly(call) && written.netOfCall(call).length <= MAX_ROWS_PER_CALL;
  const calls = evidence.calls.filter(isJudged);
  const changes = evidence.changes.filter(({ table }) => !tables.ignoresTable(table));
  const evaluation = new Evaluation({ ...evidence, calls, changes }, contract);
  judgeContracts(evaluation);
  const isIgnored = ({ table, column }: Finding): boolean =>
    table !== null && (tables.ignoresTable(table) || (column !== null && tables.ignores(table, column)));
  return evaluation.report.findings
    .filter((finding) => !finding.mended && !isIgnored(finding))
    .map((finding) => ({
      ...finding,
      severity: "warning",
      message: finding.message.replace("its contract", "its learned contract"),
    }));
}
