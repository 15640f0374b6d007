// Says why each rule did what it did with one run.
import { messageOf } from "../../lib/errors.js";
import { groupBy } from "../../lib/group.js";
import type { Json, Row } from "../../lib/json.js";
import type { Evidence } from "../../model/evidence.js";
import type { Finding } from "../../model/verdict.js";
import { NotKnown } from "../cel/halt.js";
import type { Frame, Scope } from "../cel/scope.js";
import type { CompiledContract, CompiledTerms } from "../rules/compile-contracts.js";
import type { CompiledPolicy } from "../rules/compile-policies.js";
import type { RuleSet } from "../rules/rule-set.js";
import { plain } from "../values/typed.js";
import type { Evaluation } from "./evaluation.js";
import { evaluationOf, type Judged, judgeRun } from "./judge.js";
import type { Answer } from "./lookups.js";
import { type Comparison, type Step, Trace } from "./trace.js";
import { nameRow, show } from "./wording.js";

/** The weightiest first. `skipped` is a rule that did not apply. */
export const OUTCOMES = ["failed", "unknown", "held", "skipped"] as const;
export type RuleOutcome = (typeof OUTCOMES)[number];

export type LetValues = Record<string, { value: Json } | { unknown: string }>;

/** One rule, held to one call, row or item, or to the run. */
export interface ExplainedSubject {
  /** In words, such as `tickets row id=7`. */
  subject: string;
  call: string | null;
  table: string | null;
  key: Row | null;
  outcome: RuleOutcome;
  why: string;
  /** The contract's case that held, from 1. */
  case?: number;
  lets: LetValues;
  comparisons: Comparison[];
  findings: Finding[];
}

export interface ExplainedRule {
  id: string;
  type: "contract" | "check";
  file: string;
  line: number;
  /** The weightiest among its subjects. */
  outcome: RuleOutcome;
  why: string;
  subjects: ExplainedSubject[];
}

export interface Explained extends Judged {
  /** The values that all rules share. */
  lets: LetValues;
  /** Each contract and check that holds for the run's agent. */
  rules: ExplainedRule[];
}

type Lets = Pick<CompiledTerms, "scope" | "lets">;

interface Written {
  id: string;
  type: ExplainedRule["type"];
  /** Why it may have had no subject. */
  idle: string;
  /** The scope whose frame is handed the subject. A policy of the whole run has none. */
  given?: Scope;
  letsOf(step: Step): Lets[];
}

/** The verdict is `judge`'s. Values that no check needed are worked out after it, so `needs` may ask for more. */
export function explain(evidence: Evidence, rules: RuleSet, answer?: Answer): Explained {
  const trace = new Trace();
  const evaluation = evaluationOf(evidence, rules, answer, trace);
  const judged = judgeRun(evaluation, rules);
  const steps = groupBy(trace.steps, ({ rule }) => rule);
  const summaries = new Map(rules.summaries.map((summary) => [summary.id, summary]));
  const { contracts, policies } = evaluation.rules;
  const unread = evaluation.tooLarge || evidence.changeCounts ? "the run is too large to judge" : undefined;
  const written = [
    ...[...contracts].flatMap(([tool, ofTool]) => ofTool.flatMap((contract) => rulesOfContract(tool, contract))),
    ...policies.flatMap((policy) => rulesOfPolicy(policy, evidence)),
  ];
  const explained = written.map(({ id, type, idle, given, letsOf }): ExplainedRule => {
    const subjects = (steps.get(id) ?? []).map((step) => explainStep(evaluation, step, given, letsOf(step)));
    const [weightiest] = OUTCOMES.flatMap((wanted) => subjects.find(({ outcome }) => outcome === wanted) ?? []);
    const { outcome, why } = weightiest ?? { outcome: "skipped", why: unread ?? idle };
    const { file = "", line = 0 } = summaries.get(id) ?? {};
    return { id, type, file, line, outcome, why, subjects };
  });
  return { ...judged, lets: valuesOf(evaluation, evaluation.frame, [rules.program]), rules: explained };
}

function rulesOfContract(tool: string, { rule, base, cases }: CompiledContract): Written[] {
  const idle = `the run has no successful call of ${tool}`;
  const checksOf = (terms: CompiledTerms, why: string, lets: Lets[]): Written[] =>
    terms.checks.map((check) => ({
      id: check.rule.id,
      type: "check",
      idle: why,
      given: base.scope,
      letsOf: () => lets,
    }));
  const letsOf = ({ chosen }: Step): Lets[] => [base, ...cases.filter((_, place) => place === chosen)];
  return [
    { id: rule.id, type: "contract", idle, given: base.scope, letsOf },
    ...checksOf(base, idle, [base]),
    ...cases.flatMap((terms) => checksOf(terms, `${idle} that fits its case`, [base, terms])),
  ];
}

function rulesOfPolicy(policy: CompiledPolicy, { run }: Evidence): Written[] {
  const idle = run.ending === "open" ? "policies wait for the run's end" : whyIdle(policy);
  const given = policy.subjects.each === "run" ? undefined : policy.scope;
  return policy.checks.map(({ rule }) => ({ id: rule.id, type: "check", idle, given, letsOf: () => [policy] }));
}

function whyIdle({ subjects }: CompiledPolicy): string {
  if (subjects.each === "row") return `the run left no ${subjects.ops.join(" or ")} of ${subjects.table}`;
  if (subjects.each === "call") return `the run has no successful call of ${subjects.tools.join(" or ")}`;
  return "its `forEach` list is empty";
}

function explainStep(evaluation: Evaluation, step: Step, scope: Scope | undefined, lets: Lets[]): ExplainedSubject {
  const { frame, chosen, comparisons, findings } = step;
  const given = scope && frame?.of(scope).values[0];
  const hasSubject = given !== undefined;
  const { call, change } = (hasSubject && evaluation.world.originOf(given)) || {};
  const subject = change
    ? nameRow(evaluation.tables.shortName(change.table), change.key)
    : call
      ? `the call ${call.id} of ${call.tool}`
      : hasSubject
        ? `the item ${show(given)}`
        : "the run";
  return {
    ...{ subject, call: call?.id ?? null, table: change?.table ?? null, key: change?.key ?? null },
    ...outcomeOf(step),
    ...(chosen === undefined ? {} : { case: chosen + 1 }),
    lets: frame ? valuesOf(evaluation, frame, lets) : {},
    comparisons,
    findings,
  };
}

function outcomeOf({ findings, doubts, skipped }: Step): { outcome: RuleOutcome; why: string } {
  if (findings[0]) return { outcome: "failed", why: findings[0].message };
  if (doubts[0]) return { outcome: "unknown", why: [...new Set(doubts)].join("; ") };
  return skipped
    ? { outcome: "skipped", why: skipped }
    : { outcome: "held", why: "it applied, and found nothing wrong" };
}

function valuesOf({ world }: Evaluation, frame: Frame, groups: Lets[]): LetValues {
  const read = (scope: Scope, name: string): LetValues[string] => {
    world.renewBudget();
    try {
      return { value: plain(scope.reference(name)?.evaluate(frame) ?? null) };
    } catch (error) {
      return { unknown: error instanceof NotKnown ? error.why : `it broke: ${messageOf(error)}` };
    }
  };
  return Object.fromEntries(groups.flatMap(({ scope, lets }) => lets.map((name) => [name, read(scope, name)])));
}
