import { groupBy } from "../model/group.js";
import { asList } from "../rules/cel/operands.js";
import type { Frame } from "../rules/cel/scope.js";
import type { CompiledCheck } from "../rules/compile-checks.js";
import type { CompiledPolicy } from "../rules/compile-policies.js";
import { runCheck } from "./checks.js";
import { hasEffect, lastWriter, type NetChange } from "./net-changes.js";
import type { Trial } from "./trial.js";

interface Subject {
  frame: Frame;
  call?: string;
}

export function judgePolicies(trial: Trial): void {
  const { report, world, rules } = trial;
  const byTable = groupBy([...trial.net.values()].filter(hasEffect), ({ table }) => table);
  const judgeAll = (shadow: boolean): void => {
    for (const policy of rules.policies) {
      if (policy.subjects.each === "row" && !byTable.has(policy.subjects.table)) continue;
      const checks = policy.checks.filter(({ rule }) => rule.shadow === shadow);
      if (checks.length > 0) judgePolicy(trial, policy, checks, byTable);
    }
  };
  world.tablesRead.clear();
  judgeAll(false);
  // What only a rule on trial has read does not count as checked.
  for (const table of world.tablesRead) {
    if (table === undefined) report.checkedEveryWrite = true;
    else report.checkedTables.add(table);
  }
  judgeAll(true);
}

function judgePolicy(
  trial: Trial,
  policy: CompiledPolicy,
  checks: CompiledCheck[],
  byTable: Map<string, NetChange[]>,
): void {
  const { report, sight } = trial;
  const { rule } = checks[0] as CompiledCheck;
  for (const { frame, call } of trial.attempt(rule, () => findSubjects(trial, policy, byTable)) ?? []) {
    if (!trial.attempt(rule, () => policy.applies(frame))) continue;
    if (!rule.shadow) {
      report.applied = true;
      const { change } = trial.world.originOf(frame.values[0] ?? null) ?? {};
      if (change) report.checkedTables.add(change.table);
      if (call && !sight.blindCalls.some(({ id }) => id === call)) report.checkedCalls.add(call);
    }
    for (const check of checks) runCheck(trial, check, frame, call, sight.partial);
  }
}

function findSubjects(trial: Trial, { subjects, scope }: CompiledPolicy, byTable: Map<string, NetChange[]>): Subject[] {
  const { frame, world, calls } = trial;
  switch (subjects.each) {
    case "run":
      return [{ frame: frame.enter(scope) }];
    case "item":
      return asList(subjects.list.evaluate(frame)).map((item) => ({ frame: frame.enter(scope, item) }));
    case "call":
      return trial.evidence.calls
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
