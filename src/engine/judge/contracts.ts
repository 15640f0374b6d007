// Holds each call to its tool's contract.

import { groupBy } from "../../lib/group.js";
import { canonicalJson } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import type { Frame } from "../cel/scope.js";
import type { CompiledContract, CompiledTerms } from "../rules/compile-contracts.js";
import { runCheck } from "./checks.js";
import { Corrections } from "./corrections.js";
import type { Evaluation } from "./evaluation.js";
import type { NetChange } from "./net-changes.js";
import { Reconciliation } from "./reconciliation.js";

/** Gives the writes of failed calls that a contract has spoken for. */
export function judgeContracts(evaluation: Evaluation): Set<NetChange> {
  const excused = new Set<NetChange>();
  const corrections = new Corrections(evaluation);
  for (const attempts of groupRetries(
    evaluation.evidence.calls.filter(({ tool }) => evaluation.rules.contracts.has(tool)),
  )) {
    for (const contract of evaluation.rules.contracts.get((attempts[0] as Call).tool) ?? []) {
      const { rule, base, onError } = contract;
      for (const call of attempts.filter(({ ok }) => !ok && onError.length > 0)) {
        const reconciliation = new Reconciliation(evaluation, corrections, contract, call, evaluation.netOfCall(call));
        const frame = evaluation.frame.enter(base.scope, evaluation.world.viewCall(call));
        evaluation.trace?.begin(rule, frame);
        reconciliation.reconcile(onError.map((write) => ({ write, frame })));
        evaluation.trace?.end();
        if (!rule.shadow) for (const change of reconciliation.claimed) excused.add(change);
      }
      const call = attempts.findLast(({ ok }) => ok);
      const checked = !call || judgeSuccess(evaluation, corrections, contract, call, attempts);
      if (rule.shadow || !checked) continue;
      evaluation.report.applied = true;
      for (const { id } of attempts) evaluation.report.checkedCalls.add(id);
    }
  }
  corrections.markCorrected();
  return excused;
}

/** Calls with the same model-given id and arguments are tries at one effect. Some models reuse ids for other calls. */
function groupRetries(calls: Call[]): Call[][] {
  const effectOf = (call: Call): string | Call =>
    call.toolCallId && call.args !== undefined ? canonicalJson([call.toolCallId, call.tool, call.args]) : call;
  return [...groupBy(calls, effectOf).values()];
}

/** Gives false where the contract leaves such a call unchecked. */
function judgeSuccess(
  evaluation: Evaluation,
  corrections: Corrections,
  contract: CompiledContract,
  call: Call,
  attempts: Call[],
): boolean {
  const { rule, base, cases } = contract;
  const baseFrame = evaluation.frame.enter(base.scope, evaluation.world.viewCall(call));
  const inForce: { terms: CompiledTerms; frame: Frame }[] = [{ terms: base, frame: baseFrame }];
  const { trace } = evaluation;
  trace?.begin(rule, baseFrame);
  const chosen = evaluation.attempt(rule, () => {
    const framed = cases.map((terms) => ({ terms, frame: baseFrame.enter(terms.scope) }));
    return framed.find(({ terms, frame }) => terms.applies(frame)) ?? null;
  });
  if (chosen) trace?.chose(cases.indexOf(chosen.terms), chosen.frame);
  if (chosen?.terms.unchecked) {
    trace?.end("its case is `unchecked`");
    return false;
  }
  if (chosen) inForce.push(chosen);
  evaluation.report.appliedRules.add(rule.id);

  const reconciliation = new Reconciliation(
    evaluation,
    corrections,
    contract,
    call,
    attempts.flatMap((attempt) => evaluation.netOfCall(attempt)),
  );
  reconciliation.reconcile(inForce.flatMap(({ terms, frame }) => terms.writes.map((write) => ({ write, frame }))));
  if (chosen !== undefined) reconciliation.reportExtras();
  trace?.end();
  for (const { terms, frame } of inForce) {
    for (const check of terms.checks)
      runCheck(evaluation, check, frame, call.id, reconciliation.isEarly ? "its writes may still come" : undefined);
  }
  return true;
}
