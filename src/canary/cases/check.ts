// Holds the rules in force to the reviews of canary cases.
import { runCase } from "../../authoring/cases.js";
import { type Demands, demandsOfReview } from "../../authoring/saved-case.js";
import { doubtsOf } from "../../engine/judge/report.js";
import type { RuleSet } from "../../engine/rules/rule-set.js";
import type { Evidence } from "../../model/evidence.js";
import { PRODUCTION } from "../../model/scope.js";
import type { Verdict } from "../../model/verdict.js";
import type { RunsContext } from "../../runs/context.js";
import { type JudgeResult, judgeWithLookups } from "../../runs/judge.js";
import { followReviews } from "./cases.js";
import type { CanaryCase } from "./schema.js";
import { listCases, readCase, storeCheck } from "./sql.js";

const MAX_PROBLEMS = 10;

export interface CaseCheck {
  name: string;
  outcome: NonNullable<CanaryCase["outcome"]>;
  /** It names rules and verdicts, and quotes no evidence. */
  summary: string;
}

export async function checkCases(runs: RunsContext, signal?: AbortSignal): Promise<CaseCheck[]> {
  await followReviews(runs.db);
  const checks: CaseCheck[] = [];
  for (const { id } of await listCases(runs.db)) {
    signal?.throwIfAborted();
    const check = await checkCase(runs, id);
    if (check) checks.push(check);
  }
  return checks;
}

/** Undefined for a case that is gone, or whose review is taken back. */
export async function checkCase(runs: RunsContext, id: number): Promise<CaseCheck | undefined> {
  const stored = await readCase(runs.db, id);
  if (!stored?.decision) return undefined;
  const { judgement } = stored;
  const isFalseAlarm = stored.decision === "false_alarm";
  const rules = runs.rules.current;
  const evidence = structuredClone(judgement.evidence);
  const sources = runs.sources.namesFor("production", evidence.run.agent);
  // As in a test case, stock and learned checks have no say.
  const context = { ...runs, addSuspicions: undefined };
  const [{ verdict }] = (await judgeWithLookups(context, [{ evidence, rules, sources, scope: PRODUCTION }])) as [
    JudgeResult,
  ];

  const asked = evidence.lookups.slice(judgement.evidence.lookups.length);
  const demands = demandsOfReview(judgement, isFalseAlarm);
  const lacksRows = asked.some(({ error }) => error);
  // Rows that some other rule lacks leave the run inconclusive, which is no objection to a false alarm.
  const excused = lacksRows && isFalseAlarm && demands.only && verdict.verdict === "inconclusive";
  const problems = problemsOf(excused ? { ...demands, verdict: undefined } : demands, evidence, rules);
  const unknown = lacksRows && isInDoubt(demands, verdict) && !(isFalseAlarm && verdict.verdict === "fail");
  const outcome = problems.length === 0 ? "agrees" : unknown ? "unknown" : "disagrees";

  // Rows as they were at the run can be read for a short time only, so the case keeps those that a new rule got.
  const answered = asked.filter(({ rows }) => rows);
  const lookups = [...judgement.evidence.lookups, ...answered];
  const fuller = { ...judgement, evidence: { ...judgement.evidence, lookups, columns: evidence.columns } };
  const found = { outcome, problems: problems.slice(0, MAX_PROBLEMS) } as const;
  await storeCheck(runs.db, stored, found, answered.length > 0 ? fuller : undefined);
  return { name: stored.name, outcome, summary: summaryOf(demands, isFalseAlarm, verdict) };
}

function problemsOf(demands: Demands, evidence: Evidence, rules: RuleSet): string[] {
  return runCase({ ...demands, evidence, calls: [] }, { cases: [] }, rules);
}

function isInDoubt({ only }: Demands, verdict: Verdict): boolean {
  return only ? doubtsOf(verdict, only).length > 0 : verdict.verdict === "inconclusive";
}

function summaryOf({ only }: Demands, isFalseAlarm: boolean, { verdict, findings }: Verdict): string {
  const about = only ? ` of ${only.join(" and ")}` : "";
  const rules = [...new Set(findings.map(({ rule }) => rule))];
  const today = rules.length > 0 ? `findings of ${rules.join(" and ")}` : "no finding";
  const review = isFalseAlarm ? `found a false alarm${about}` : `confirmed a failure${about}`;
  return `The review ${review}. Today's verdict is ${verdict}, with ${today}.`;
}
