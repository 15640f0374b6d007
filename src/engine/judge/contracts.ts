// Holds each call to its tool's contract.

import { canonicalJson } from "../../lib/json.js";
import { type Call, groupTries } from "../../model/call.js";
import type { Frame } from "../cel/scope.js";
import type { CompiledContract, CompiledTerms } from "../rules/compile-contracts.js";
import { runCheck } from "./checks.js";
import { Corrections } from "./corrections.js";
import type { Evaluation } from "./evaluation.js";
import { markRepeated } from "./missing-write.js";
import type { NetChange } from "./net-changes.js";
import { Reconciliation } from "./reconciliation.js";

/** Gives the writes of failed calls that a contract has spoken for. */
export function judgeContracts(evaluation: Evaluation): Set<NetChange> {
  const { evidence, rules, report, gated, trace } = evaluation;
  const excused = new Set<NetChange>();
  const corrections = new Corrections(evaluation);
  const calls = evidence.calls.filter(({ tool }) => rules.contracts.has(tool) && (!gated || tool === gated.tool));
  for (const tries of joinResumed(groupTries(calls))) {
    if (gated && !tries.includes(gated)) continue;
    for (const contract of rules.contracts.get((tries[0] as Call).tool) ?? []) {
      const { rule, base, onError } = contract;
      for (const call of tries.filter(({ ok, paused }) => !ok && !paused && onError.length > 0)) {
        const changes = evaluation.netOfCall(call);
        const reconciliation = new Reconciliation(evaluation, corrections, contract, call, changes);
        const frame = evaluation.frame.enter(base.scope, evaluation.world.viewCall(call));
        trace?.begin(rule, frame);
        reconciliation.reconcile(onError.map((write) => ({ write, frame })));
        trace?.end();
        for (const change of changes) if (!rule.shadow && reconciliation.accountsFor(change)) excused.add(change);
      }
      const call = tries.findLast(({ ok }) => ok);
      const checked = !call || judgeSuccess(evaluation, corrections, contract, call, tries);
      if (rule.shadow || !checked) continue;
      report.applied = true;
      // Until a paused call has succeeded, its contract has not looked at what it wrote.
      for (const { id, paused } of tries) if (call || !paused) report.checkedCalls.add(id);
    }
  }
  corrections.markCorrected();
  markRepeated(evaluation);
  return excused;
}

/** Not every span has the model's id, so a pause is also resumed by the next call with its tool and arguments. */
function joinResumed(groups: Call[][]): Call[][] {
  if (!groups.some((tries) => tries.at(-1)?.paused)) return groups;
  const waiting = new Map<string, Call[]>();
  return groups.filter((tries) => {
    const { tool, args, toolCallId } = tries[0] as Call;
    const effect = canonicalJson([tool, args]);
    const paused = waiting.get(effect);
    const pausedId = paused?.[0]?.toolCallId;
    const resumes = paused !== undefined && (!pausedId || !toolCallId || pausedId === toolCallId);
    if (resumes) for (const call of tries) paused.push(call);
    if (tries.at(-1)?.paused) waiting.set(effect, resumes ? paused : tries);
    else if (resumes) waiting.delete(effect);
    return !resumes;
  });
}

/** A pause and its resumption are one piece of work, so their changes are taken together. */
function changesOf(evaluation: Evaluation, tries: Call[]): NetChange[] {
  if (!tries.some(({ paused }) => paused)) return tries.flatMap((call) => evaluation.netOfCall(call));
  const isWork = ({ ok, paused }: Call): boolean => ok || paused === true;
  const failed = tries.filter((call) => !isWork(call)).flatMap((call) => evaluation.netOfCall(call));
  return [...failed, ...evaluation.netOfCalls(tries.filter(isWork))];
}

/** Gives false where the contract leaves such a call unchecked. */
function judgeSuccess(
  evaluation: Evaluation,
  corrections: Corrections,
  contract: CompiledContract,
  call: Call,
  tries: Call[],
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
  if (chosen === undefined && evaluation.isOutOfSteps()) corrections.unsure(call);
  if (chosen?.terms.unchecked) {
    trace?.end("its case is `unchecked`");
    return false;
  }
  if (chosen) inForce.push(chosen);
  evaluation.report.appliedRules.add(rule.id);
  for (const { terms } of inForce) {
    const drift = evaluation.drift.of(terms.mentions);
    if (drift) evaluation.report.breaks(rule, drift);
  }

  const reconciliation = new Reconciliation(evaluation, corrections, contract, call, changesOf(evaluation, tries));
  reconciliation.reconcile(inForce.flatMap(({ terms, frame }) => terms.writes.map((write) => ({ write, frame }))));
  if (chosen !== undefined) reconciliation.reportExtras(inForce.flatMap(({ terms }) => terms.mentions));
  trace?.end();
  for (const { terms, frame } of inForce) {
    for (const check of terms.checks)
      runCheck(evaluation, check, frame, call.id, reconciliation.isEarly ? "its writes may still come" : undefined);
  }
  return true;
}
