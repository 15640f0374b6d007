// One more rule file, tried beside the rules in force.
import { z } from "zod";
import { type ExplainedRule, explain, type LetValues, OUTCOMES } from "../engine/judge/explain.js";
import { doubtsOf } from "../engine/judge/report.js";
import { compileRules, type RuleSet } from "../engine/rules/rule-set.js";
import type { Json } from "../lib/json.js";
import { type Problem, ProblemsError } from "../lib/yaml.js";
import { Outcome } from "../model/verdict.js";
import { valueText } from "./run-text.js";
import { caseYaml, demandsOfFindings } from "./saved-case.js";
import { type RowSource, type SourcedRun, tryRules } from "./try-rules.js";

/** No file of a rules folder has this name, since dot files are passed over. */
export const DRAFT_FILE = ".draft";
const MAX_RULES = 20;
const MAX_SUBJECTS = 20;
const MAX_VALUES = 30;
const VALUE_LENGTH = 300;

export interface Draft {
  /** The rules in force, and the draft's. */
  rules: RuleSet;
  /** The draft's contracts and checks. */
  ids: string[];
}

/** Throws a ProblemsError. */
export function compileDraft(inForce: RuleSet, text: string): Draft {
  const rules = compileRules([...inForce.files, { path: DRAFT_FILE, text }]);
  const own = rules.summaries.filter(({ file, type }) => file === DRAFT_FILE && type !== "approval");
  const refusal = (line: number, message: string) =>
    new ProblemsError([{ file: DRAFT_FILE, line, column: 1, message }]);
  if (own.length === 0) throw refusal(1, "there is no contract or check to try");
  const extra = own[MAX_RULES];
  if (extra)
    throw refusal(extra.line, `at most ${MAX_RULES} rules are tried at once: use \`writewatch rules backtest\``);
  return { rules, ids: own.map(({ id }) => id) };
}

export const isInDraft = ({ file }: Problem): boolean => file === DRAFT_FILE;

const Values = z.array(z.object({ name: z.string(), value: z.string() }));

const Explanation = z.object({
  id: z.string(),
  line: z.number(),
  outcome: z.enum(OUTCOMES),
  why: z.string(),
  subjects: z
    .array(z.object({ subject: z.string(), outcome: z.enum(OUTCOMES), why: z.string(), values: Values }))
    .describe("The calls or rows that it was held to, the weightiest first, with the values that it read"),
  moreSubjects: z.number(),
});
export type Explanation = z.infer<typeof Explanation>;

export const Trial = z.object({
  verdict: Outcome.describe("By the rules in force and the draft together"),
  rules: z.array(Explanation),
  approximate: z.array(z.string()).describe("Tables whose rows were read as they are now"),
  fileName: z.string().describe("For the draft and its case, less `.yaml` and `.test.yaml`"),
  testCase: z.string().nullable().describe("Holds the draft to what it finds here. Null where it cannot be judged"),
});
export type Trial = z.infer<typeof Trial>;

/** Says what a draft does with one run, and why. */
export async function tryDraft({ rules, ids }: Draft, source: RowSource, run: SourcedRun): Promise<Trial> {
  const { verdict, approximate, evidence, ...explained } = await tryRules(source, run, rules, explain);
  const own = ids.map((id): ExplainedRule => {
    const line = rules.summaries.find((summary) => summary.id === id)?.line ?? 0;
    const why = `it does not hold for the agent ${evidence.run.agent}`;
    const idle: ExplainedRule = { id, type: "check", file: DRAFT_FILE, line, outcome: "skipped", why, subjects: [] };
    return explained.rules.find((rule) => rule.id === id) ?? idle;
  });
  const findings = verdict.findings.filter(({ rule }) => ids.includes(rule));
  const isJudged = doubtsOf(verdict, ids).length === 0;
  return {
    verdict: verdict.verdict,
    rules: own.map(shortened),
    approximate,
    fileName: (ids[0] as string).replace(/^contract\./, "").replace(/[^\w-]+/g, "-"),
    testCase: isJudged ? caseYaml(demandsOfFindings(`run ${evidence.run.id}`, ids, findings), evidence) : null,
  };
}

function shortened({ id, line, outcome, why, subjects }: ExplainedRule): Explanation {
  const text = (value: Json): string => valueText(value, VALUE_LENGTH);
  const letText = (worked: LetValues[string]): string =>
    "value" in worked ? text(worked.value) : `not known: ${worked.unknown}`;
  const weightiest = subjects.toSorted((a, b) => OUTCOMES.indexOf(a.outcome) - OUTCOMES.indexOf(b.outcome));
  return {
    ...{ id, line, outcome, why },
    subjects: weightiest.slice(0, MAX_SUBJECTS).map(({ subject, outcome, why, lets, comparisons }) => ({
      ...{ subject, outcome, why },
      values: [
        ...Object.entries(lets).map(([name, worked]) => ({ name: `let ${name}`, value: letText(worked) })),
        ...comparisons.map(({ column, actual, expected }) => ({
          name: column,
          value: `${text(actual)}, against ${text(expected)}`,
        })),
      ].slice(0, MAX_VALUES),
    })),
    moreSubjects: Math.max(subjects.length - MAX_SUBJECTS, 0),
  };
}
