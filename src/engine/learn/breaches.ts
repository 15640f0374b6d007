// Holds calls to a learned contract, with the judge that written contracts have.

import { ProblemsError } from "../../lib/yaml.js";
import type { Call } from "../../model/call.js";
import type { Evidence } from "../../model/evidence.js";
import type { Finding } from "../../model/verdict.js";
import { judgeContracts } from "../judge/contracts.js";
import { Evaluation } from "../judge/evaluation.js";
import { MAX_CALLS, MAX_CHANGES } from "../judge/judge.js";
import { compileRules, type RuleSet } from "../rules/rule-set.js";
import { agrees } from "../stock/comparison.js";
import { leavesOf, MAX_ROWS_PER_CALL } from "../stock/inspection.js";
import { isBookkeeping, plainName } from "../stock/names.js";
import { saysDone } from "../stock/outcomes.js";

const NO_RULES = compileRules([]);

/** Undefined for a run that is still open, or too large to judge. */
export function evaluationOf(evidence: Evidence, rules: RuleSet = NO_RULES): Evaluation | undefined {
  const { run, calls, changes } = evidence;
  if (run.ending === "open" || calls.length > MAX_CALLS || changes.length > MAX_CHANGES) return undefined;
  return new Evaluation(evidence, rules);
}

/** Undefined where a name cannot be said in the rule language. Such a tool has the stock checks alone. */
export function compileContract(text: string): RuleSet | undefined {
  try {
    return compileRules([{ path: "learned.yaml", text }]);
  } catch (error) {
    if (error instanceof ProblemsError) return undefined;
    throw error;
  }
}

/** The findings of one tool's calls. `written` is the run under the written rules, which say what to ignore. */
export function breachesOf(written: Evaluation, tool: string, contract: RuleSet): Finding[] {
  const { evidence, tables, coverage } = written;
  if (evidence.changeCounts || coverage.partial) return [];
  const isJudged = (call: Call): boolean => {
    if (call.tool !== tool || !call.ok || written.isReadOnly(call)) return false;
    const rows = written.netOfCall(call).length;
    return rows > 0 ? rows <= MAX_ROWS_PER_CALL : saysDone(call);
  };
  const calls = evidence.calls.filter(isJudged);
  if (calls.length === 0) return [];
  const ids = new Set<string | null>([null, ...calls.map(({ id }) => id)]);
  const changes = evidence.changes.filter(({ table, call }) => ids.has(call) && !tables.ignoresTable(table));
  const evaluation = new Evaluation({ ...evidence, calls, changes }, contract);
  judgeContracts(evaluation);
  return evaluation.report.findings
    .filter((finding) => !finding.mended && !isIgnored(written, finding) && !isHarmless(written, finding, contract))
    .map((finding) => ({
      ...finding,
      severity: "warning",
      message: finding.message.replace("its contract", "its learned contract"),
    }));
}

function isIgnored({ tables }: Evaluation, { table, column }: Finding): boolean {
  return table !== null && (tables.ignoresTable(table) || (column !== null && tables.ignores(table, column)));
}

/** Nobody has reviewed the contract, so it must not stumble over a tidied value, or arguments that it has not met. */
function isHarmless(written: Evaluation, finding: Finding, contract: RuleSet): boolean {
  const { kind, table, column, expected = null, actual } = finding;
  const call = written.calls.get(finding.call ?? "");
  if (kind !== "wrong_value" || column === null || !call) return false;
  const answer = agrees(expected, actual);
  if (isBookkeeping(column) || answer === true || (Array.isArray(expected) && answer === undefined)) return true;
  // An argument that every call had so far is left out, and the column keeps its value or takes its default.
  const isChanged = written.netOfCall(call).some((row) => row.table === table && row.changed.includes(column));
  if (expected === null && !isChanged) return true;
  const isNew = (name: string): boolean => !contract.files.some(({ text }) => text.includes(`.${name}`));
  return leavesOf(call.args).some(
    ([name, value]) => plainName(name) === plainName(column) && agrees(value, actual) === true && isNew(name),
  );
}
