import { groupBy } from "../../lib/group.js";
import { asList } from "../cel/operands.js";
import type { Frame } from "../cel/scope.js";
import type { CompiledCheck } from "../rules/compile-checks.js";
import type { CompiledPolicy } from "../rules/compile-policies.js";
import { runCheck } from "./checks.js";
import type { Evaluation } from "./evaluation.js";
import { hasEffect, lastWriter, type NetChange } from "./net-changes.js";

interface Subject {
  frame: Frame;
  call?: string;
}

export function judgePolicies(evaluation: Evaluation): void {
  const { report, world, rules } = evaluation;
  const byTable = groupBy([...evaluation.net.values()].filter(hasEffect), ({ table }) => table);
  const judgeAll = (shadow: boolean): void => {
    for (const policy of rules.policies) {
      const checks = policy.checks.filter(({ rule }) => rule.shadow === shadow);
      judgePolicy(evaluation, policy, checks, byTable);
    }
  };
  world.tablesRead.clear();
  judgeAll(false);
  // What only a shadow rule has read does not count as checked.
  for (const table of world.tablesRead) {
    if (table === undefined) report.checkedEveryWrite = true;
    else report.checkedTables.add(table);
  }
  judgeAll(true);
}

/** `byTable` has the changes that it is applied to. At the gate, it is applied to no other call than the gated one. */
export function judgePolicy(
  evaluation: Evaluation,
  policy: CompiledPolicy,
  checks: CompiledCheck[],
  byTable: Map<string, NetChange[]>,
): void {
  const { report, coverage, drift, trace } = evaluation;
  const rule = checks[0]?.rule;
  if (!rule) return;
  if (policy.subjects.each === "row" && !byTable.has(policy.subjects.table)) {
    // Any row that the run wrote may be of the same table under a new name.
    const lost = byTable.size > 0 ? drift.ofTable(policy.subjects.table) : undefined;
    for (const check of lost ? checks : []) {
      trace?.begin(check.rule);
      report.breaks(check.rule, lost as string);
      trace?.end();
    }
    return;
  }
  trace?.begin(rule);
  const subjects = evaluation.attempt(rule, () => findSubjects(evaluation, policy, byTable));
  trace?.endPolicy(checks);
  for (const { frame, call } of subjects ?? []) {
    trace?.begin(rule, frame);
    const lost = drift.of(policy.mentions);
    if (lost) report.breaks(rule, lost);
    const applies = evaluation.attempt(rule, () => policy.applies(frame));
    trace?.endPolicy(checks, applies === false ? `its policy's \`when\` is false: ${policy.applies.text}` : undefined);
    if (!applies) continue;
    if (!rule.shadow) {
      report.applied = true;
      const { change } = evaluation.world.originOf(frame.values[0] ?? null) ?? {};
      if (change) report.checkedTables.add(change.table);
      if (call && !coverage.isBlind(evaluation.calls.get(call))) report.checkedCalls.add(call);
    }
    for (const check of checks) runCheck(evaluation, check, frame, call, coverage.partial);
  }
}

function findSubjects(
  evaluation: Evaluation,
  { subjects, scope }: CompiledPolicy,
  byTable: Map<string, NetChange[]>,
): Subject[] {
  const { frame, world, calls } = evaluation;
  switch (subjects.each) {
    case "run":
      return [{ frame: frame.enter(scope) }];
    case "item":
      return asList(subjects.list.evaluate(frame)).map((item) => ({ frame: frame.enter(scope, item) }));
    case "call":
      return (evaluation.gated ? [evaluation.gated] : evaluation.evidence.calls)
        .filter(({ ok, tool }) => ok && subjects.tools.includes(tool))
        .map((call) => ({ frame: frame.enter(scope, world.viewCall(call)), call: call.id }));
    case "row":
      return (byTable.get(subjects.table) ?? [])
        .filter(({ op }) => subjects.ops.includes(op))
        .map((change) => ({
          frame: frame.enter(scope, world.viewChange(change), world.viewCall(calls.get(lastWriter(change) ?? ""))),
        }));
  }
}
