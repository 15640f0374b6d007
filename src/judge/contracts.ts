// Holds each call to its tool's contract.

import type { Call } from "../model/call.js";
import { groupBy } from "../model/group.js";
import { canonicalJson } from "../model/json.js";
import type { Frame } from "../rules/cel/scope.js";
import type { CompiledContract, CompiledTerms } from "../rules/compile-contracts.js";
import { runCheck } from "./checks.js";
import { Mending } from "./mending.js";
import type { NetChange } from "./net-changes.js";
import { Settlement } from "./settlement.js";
import type { Trial } from "./trial.js";

/** Gives the writes of failed calls that a contract has spoken for. */
export function judgeContracts(trial: Trial): Set<NetChange> {
  const excused = new Set<NetChange>();
  const mending = new Mending(trial);
  for (const attempts of groupRetries(trial.evidence.calls.filter(({ tool }) => trial.rules.contracts.has(tool)))) {
    for (const contract of trial.rules.contracts.get((attempts[0] as Call).tool) ?? []) {
      const { rule, base, onError } = contract;
      for (const call of attempts.filter(({ ok }) => !ok && onError.length > 0)) {
        const settlement = new Settlement(trial, mending, contract, call, trial.netOfCall(call));
        const frame = trial.frame.enter(base.scope, trial.world.viewCall(call));
        settlement.settle(onError.map((write) => ({ write, frame })));
        if (!rule.shadow) for (const change of settlement.claimed) excused.add(change);
      }
      const call = attempts.findLast(({ ok }) => ok);
      const checked = !call || judgeSuccess(trial, mending, contract, call, attempts);
      if (rule.shadow || !checked) continue;
      trial.report.applied = true;
      for (const { id } of attempts) trial.report.checkedCalls.add(id);
    }
  }
  mending.markMended();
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
  trial: Trial,
  mending: Mending,
  contract: CompiledContract,
  call: Call,
  attempts: Call[],
): boolean {
  const { rule, base, cases } = contract;
  const baseFrame = trial.frame.enter(base.scope, trial.world.viewCall(call));
  const inForce: { terms: CompiledTerms; frame: Frame }[] = [{ terms: base, frame: baseFrame }];
  const chosen = trial.attempt(rule, () => {
    const framed = cases.map((terms) => ({ terms, frame: baseFrame.enter(terms.scope) }));
    return framed.find(({ terms, frame }) => terms.applies(frame)) ?? null;
  });
  if (chosen?.terms.unchecked) return false;
  if (chosen) inForce.push(chosen);

  const settlement = new Settlement(
    trial,
    mending,
    contract,
    call,
    attempts.flatMap((attempt) => trial.netOfCall(attempt)),
  );
  settlement.settle(inForce.flatMap(({ terms, frame }) => terms.writes.map((write) => ({ write, frame }))));
  if (chosen !== undefined) settlement.reportExtras();
  for (const { terms, frame } of inForce) {
    for (const check of terms.checks)
      runCheck(trial, check, frame, call.id, settlement.isEarly ? "its writes may still come" : undefined);
  }
  return true;
}
