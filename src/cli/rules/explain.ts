import { FULL, valueText } from "../../authoring/run-text.js";
import { tryRules } from "../../authoring/try-rules.js";
import { type ExplainedRule, explain, type LetValues } from "../../engine/judge/explain.js";
import { verdictText } from "../../engine/judge/wording.js";
import { InputError } from "../../lib/errors.js";
import { groupBy } from "../../lib/group.js";
import { didYouMean } from "../../lib/yaml.js";
import { approximateText, Draft } from "./draft.js";
import { type FormatFlag, print } from "./output.js";
import type { RunSource, SourceFlags } from "./run-source.js";

export interface ExplainFlags extends SourceFlags, FormatFlag {
  rule?: string[];
  full?: boolean;
}

const VALUE_LENGTH = 300;

export async function explainRun(source: RunSource, path: string, id: string, flags: ExplainFlags): Promise<void> {
  const run = await source.run(id);
  const draft = new Draft(path, source);
  const rules = draft.rulesFor(run);
  if (!rules) throw new InputError(`${path} has no rules for ${run.evidence.run.agent}`);
  requireRules(flags.rule, draft);
  const { verdict, lets, approximate, rules: all } = await tryRules(source, run, rules, explain);
  const explained = all.filter((rule) => flags.rule?.includes(rule.id) ?? true);
  const length = flags.full ? FULL.written : VALUE_LENGTH;
  print(flags, { id, ...verdict, approximate, lets, rules: explained }, () => [
    ...verdictText(id, verdict).split("\n"),
    ...approximateText(approximate),
    ...(Object.keys(lets).length > 0 ? ["", "the whole run", ...letLines(lets, length)] : []),
    ...subjectLines(
      explained.filter((rule) => flags.rule || !isPlain(rule)),
      length,
    ),
    ...idleLines(explained.filter((rule) => flags.rule || !isPlain(rule))),
    ...(flags.rule ? [] : plainLines(explained.filter(isPlain))),
  ]);
}

export function requireRules(ids: string[] | undefined, draft: Draft): void {
  const known = draft.sets.flatMap(({ rules }) => rules.summaries.map((summary) => summary.id));
  const unknown = ids?.find((id) => !known.includes(id));
  if (unknown !== undefined)
    throw new InputError(`--rule: there is no rule "${unknown}".${didYouMean(unknown, known)}`);
}

function letLines(lets: LetValues, length: number): string[] {
  return Object.entries(lets).map(([name, worked]) =>
    "value" in worked
      ? `  let ${name} = ${valueText(worked.value, length)}`
      : `  let ${name} is not known: ${worked.unknown}`,
  );
}

/** The checks of one policy share their values, so those are shown once for each call or row. */
function subjectLines(rules: ExplainedRule[], length: number): string[] {
  const steps = rules.flatMap((rule) => rule.subjects.map((step) => ({ rule, step })));
  const groups = groupBy(steps, ({ step }) => JSON.stringify([step.subject, step.lets]));
  return [...groups.values()].flatMap((group) => {
    const { subject = "", lets = {} } = group[0]?.step ?? {};
    const outcomes = group.flatMap(({ rule, step }) => {
      const why = step.outcome === "held" ? "" : `: ${step.why}`;
      const compared = step.comparisons.map(
        ({ column, actual, expected }) =>
          `      ${column} is ${valueText(actual, length)}, against ${valueText(expected, length)}`,
      );
      const place = `${rule.file}:${rule.line}${step.case ? `, case ${step.case}` : ""}`;
      const shown = rule.type === "check" || step.outcome !== "held" ? compared : [];
      return [`  ${step.outcome} ${rule.id} (${place})${why}`, ...shown];
    });
    return ["", subject, ...letLines(lets, length), ...outcomes];
  });
}

function idleLines(rules: ExplainedRule[]): string[] {
  const idle = groupBy(
    rules.filter(({ subjects }) => subjects.length === 0),
    ({ why }) => why,
  );
  const lines = [...idle].map(([why, group]) => `  ${why}: ${group.map(({ id }) => id).join(", ")}`);
  return lines.length > 0 ? ["", "did not apply", ...lines] : [];
}

/** Most contracts have nothing to explain, and would bury the rest. */
function isPlain({ type, outcome, subjects }: ExplainedRule): boolean {
  const hasLets = subjects.some(({ lets }) => Object.keys(lets).length > 0);
  return type === "contract" && (subjects.length === 0 || (outcome === "held" && !hasLets));
}

function plainLines(contracts: ExplainedRule[]): string[] {
  const groups = groupBy(contracts, ({ outcome }) => (outcome === "held" ? "held" : "had no successful call"));
  return [...groups].flatMap(([what, group]) => [
    "",
    `contracts that ${what}: ${group.map(({ id }) => id).join(", ")}`,
  ]);
}
