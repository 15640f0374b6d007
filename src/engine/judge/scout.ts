// Finds the lookups that a run's policies need, for less than a judging that would only have to be repeated.

import { groupBy } from "../../lib/group.js";
import type { Evidence, LookupRequest } from "../../model/evidence.js";
import type { RuleSet } from "../rules/rule-set.js";
import { evaluationOf } from "./judge.js";
import { hasEffect } from "./net-changes.js";
import { judgePolicy } from "./policies.js";

export interface Scouted {
  needs: LookupRequest[];
  /** The ids of the checks that could not be judged. Only these can lead to more lookups. */
  doubted: Set<string>;
}

/** Give it what it gave last time, once those lookups are in the evidence. The judge asks for any that it misses. */
export function scoutLookups(evidence: Evidence, rules: RuleSet, earlier?: Scouted): Scouted {
  const evaluation = evaluationOf(evidence, rules);
  if (evidence.run.ending !== "open" && !evidence.changeCounts && !evaluation.tooLarge) {
    const byTable = groupBy([...evaluation.net.values()].filter(hasEffect), ({ table }) => table);
    for (const policy of evaluation.rules.policies) {
      // A doubt about the whole policy is laid at its first check.
      const isWhole = !earlier || earlier.doubted.has(policy.checks[0]?.rule.id ?? "");
      const checks = isWhole ? policy.checks : policy.checks.filter(({ rule }) => earlier.doubted.has(rule.id));
      judgePolicy(evaluation, policy, checks, byTable);
    }
  }
  const doubted = [...evaluation.report.labels].filter(([said]) => typeof said === "string");
  return { needs: evaluation.world.lookups.needs, doubted: new Set(doubted.map(([, { id }]) => id)) };
}
