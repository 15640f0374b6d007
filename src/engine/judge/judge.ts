import { SNAPSHOTS } from "../../model/change.js";
import type { Evidence, LookupRequest } from "../../model/evidence.js";
import { failsRun, type Outcome, type Verdict } from "../../model/verdict.js";
import type { RuleSet } from "../rules/rule-set.js";
import { judgeBuiltIns } from "./built-ins.js";
import { isToolError } from "./call-state.js";
import { judgeContracts } from "./contracts.js";
import { neverMarked } from "./coverage.js";
import { nameDueValues } from "./due-values.js";
import { Evaluation } from "./evaluation.js";
import { judgeExpectation } from "./expectation.js";
import { listFindings, MAX_FINDINGS } from "./listing.js";
import type { Answer } from "./lookups.js";
import { judgePolicies } from "./policies.js";
import { reportOverBudget, reportTooLarge } from "./too-large.js";
import { judgeToolErrors } from "./tool-errors.js";
import type { Trace } from "./trace.js";
import { traceUnmarkedWrites } from "./unmarked.js";
import { plural } from "./wording.js";

/** Raised whenever the same evidence and rules could give another verdict. */
export const JUDGE_VERSION = "2";
export const MAX_CHANGES = 50_000;
export const MAX_CALLS = 10_000;
const MAX_NAMED = 5;

export interface Judged {
  verdict: Verdict;
  /** Lookups that the evidence lacks. Add them and judge again; until then the verdict cannot be a pass. */
  needs: LookupRequest[];
  /** The ids of the rules that applied: a contract that met a call, a check whose every `when` held. */
  applied: string[];
  /** The run is open and fails, and could still put right all that fails it. Nobody should be paged yet. */
  mendable: boolean;
}

/** Pure: the same evidence and rules give the same verdict. `answer` spares a caller with rows at hand the rounds. */
export function judge(evidence: Evidence, rules: RuleSet, answer?: Answer): Judged {
  return judgeRun(evaluationOf(evidence, rules, answer), rules);
}

export function evaluationOf(evidence: Evidence, rules: RuleSet, answer?: Answer, trace?: Trace): Evaluation {
  if (evidence.changes.length <= MAX_CHANGES && evidence.calls.length <= MAX_CALLS)
    return new Evaluation(evidence, rules, answer, trace);
  const evaluation = new Evaluation({ ...evidence, calls: [], changes: [] }, rules);
  evaluation.tooLarge = true;
  evaluation.report.reasons.add(
    `The run is too large to judge: the limits are ${MAX_CALLS} calls and ${MAX_CHANGES} changes.`,
  );
  return evaluation;
}

export function judgeRun(evaluation: Evaluation, rules: RuleSet): Judged {
  const { evidence, report, world } = evaluation;
  if (evidence.changeCounts) reportTooLarge(evaluation, evidence.changeCounts);
  else if (!evaluation.tooLarge) {
    const ended = evidence.run.ending !== "open";
    if (ended && evidence.expectation) judgeExpectation(evaluation, evidence.expectation);
    judgeBuiltIns(evaluation, judgeContracts(evaluation));
    if (ended) judgePolicies(evaluation);
    judgeToolErrors(evaluation);
    if (ended) reportOverBudget(evaluation);
    nameDueValues(evaluation);
    traceUnmarkedWrites(evaluation);
  }
  const failing = report.findings.filter(failsRun);
  const mendable = evidence.run.ending === "open" && failing.length > 0 && !failing.some((f) => report.lasting.has(f));
  return {
    verdict: conclude(evaluation, rules),
    needs: world.lookups.needs,
    applied: [...report.appliedRules],
    mendable,
  };
}

function conclude(evaluation: Evaluation, rules: RuleSet): Verdict {
  const { report, evidence } = evaluation;
  noteLimits(evaluation);
  const uncheckedCalls = findUncheckedCalls(evaluation);
  const verdict = outcomeOf(evaluation, uncheckedCalls);
  const findings = listFindings(report.findings);
  const found = report.findings.length;
  if (findings.length === MAX_FINDINGS && found > MAX_FINDINGS)
    report.notes.add(`Only ${MAX_FINDINGS} of ${found} findings are listed.`);
  const last = evidence.calls.at(-1);
  return {
    verdict,
    silent: verdict === "fail" && !evidence.run.failed && !(last && isToolError(last)),
    findings,
    reasons: [...report.reasons].slice(0, MAX_FINDINGS),
    notes: [...report.notes],
    uncheckedCalls,
    brokenRules: report.brokenRules,
    ...(report.recheckAtMs === undefined ? {} : { recheckAtMs: report.recheckAtMs }),
    rulesVersion: rules.version,
    judgeVersion: JUDGE_VERSION,
  };
}

function outcomeOf({ report, evidence }: Evaluation, uncheckedCalls: string[]): Outcome {
  if (report.findings.some(failsRun)) return "fail";
  if (evidence.run.ending === "open" || report.recheckAtMs !== undefined) return "pending";
  if (report.reasons.size > 0) return "inconclusive";
  return report.applied && uncheckedCalls.length === 0 ? "pass" : "unchecked";
}

/** What is known to be missing from the evidence. */
export function reportGaps({ report, evidence, tables }: Evaluation): void {
  const { run } = evidence;
  for (const gap of evidence.coverage.gaps) report.reasons.add(gap);
  if (run.missingCalls?.length) {
    report.reasons.add(`The run's end lists ${plural(run.missingCalls.length, "call")} whose span never arrived.`);
  }
  const unwatched = evidence.coverage.unwatched?.filter((table) => !tables.ignoresTable(table)) ?? [];
  // That a tool is meant to write nothing is no evidence that it did not.
  if (unwatched.length === 0 || evidence.calls.length === 0) return;
  const more = unwatched.length > MAX_NAMED ? ` and ${unwatched.length - MAX_NAMED} more` : "";
  report.reasons.add(
    `A write to ${unwatched.slice(0, MAX_NAMED).join(", ")}${more} would not have been seen. Run \`writewatch setup --apply\` to watch every table, or give a table \`ignore: true\` in the rules.`,
  );
}

function noteLimits(evaluation: Evaluation): void {
  const { report, evidence, coverage } = evaluation;
  const { run, calls, changes } = evidence;
  reportGaps(evaluation);
  if (!coverage.hasSource) {
    (report.applied ? report.reasons : report.notes).add("No database is watched, so the run's writes cannot be seen.");
  } else {
    for (const call of coverage.blindCalls) report.notes.add(`Writes may be unseen: ${neverMarked(call)}.`);
  }
  if (run.ending === "assumed") report.notes.add("The run gave no end signal, so its end was assumed.");
  if (calls.some((call) => call.snapshots?.length) || changes.some(({ source }) => source === SNAPSHOTS)) {
    report.notes.add("Some changes come from snapshots, which cannot show stray writes to other records.");
  }
}

/** The calls that wrote, or may have unseen, something that no rule looked at. */
function findUncheckedCalls(evaluation: Evaluation): string[] {
  const { checkedCalls, checkedTables, checkedEveryWrite } = evaluation.report;
  const unchecked = evaluation.evidence.calls.filter((call) => {
    if (checkedCalls.has(call.id)) return false;
    if (evaluation.coverage.isBlind(call)) return true;
    return (
      !checkedEveryWrite &&
      evaluation.netOfCall(call).some((net) => evaluation.matters(net) && !checkedTables.has(net.table))
    );
  });
  return unchecked.map(({ id }) => id);
}
