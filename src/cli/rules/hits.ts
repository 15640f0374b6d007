// `rules hits`: what each rule finds in the traffic.
import { wordingOf } from "../../authoring/survey.js";
import { judge } from "../../engine/judge/judge.js";
import { plural } from "../../engine/judge/wording.js";
import type { RuleSummary } from "../../engine/rules/rule-set.js";
import { groupBy } from "../../lib/group.js";
import { type Finding, failsRun } from "../../model/verdict.js";
import { approximateText, Draft } from "./draft.js";
import { requireRules } from "./explain.js";
import { Counts, countOf, type FormatFlag, print } from "./output.js";
import type { RunSource, SourceFlags } from "./run-source.js";

export interface HitsFlags extends SourceFlags, FormatFlag {
  rule?: string[];
  samples?: string;
}

interface RuleHits extends Omit<RuleSummary, "text"> {
  /** Each of these three counts runs. */
  applied: number;
  hits: number;
  /** No other rule fails them. */
  alone: number;
  samples: { run: string; finding: Finding }[];
}

const SAMPLES = 3;
const REASONS = 10;

export async function countHits(source: RunSource, path: string, flags: HitsFlags): Promise<void> {
  const draft = new Draft(path, source);
  requireRules(flags.rule, draft);
  const most = flags.samples === undefined ? (flags.rule ? Infinity : SAMPLES) : countOf("--samples", flags.samples);
  const byRule = new Map<string, RuleHits>();
  for (const { text: _text, ...summary } of draft.sets.flatMap(({ rules }) => rules.summaries))
    byRule.set(summary.id, { ...summary, applied: 0, hits: 0, alone: 0, samples: [] });
  const verdicts = new Counts();
  const undecided: { run: string; reason: string }[] = [];
  const approximate = new Set<string>();
  let runs = 0;
  for await (const { run, tried } of draft.tryAll(judge)) {
    const { id } = run.evidence.run;
    const { verdict, findings, reasons } = tried.verdict;
    runs++;
    verdicts.add(verdict);
    undecided.push(...reasons.map((reason) => ({ run: id, reason })));
    for (const table of tried.approximate) approximate.add(table);
    const fired = groupBy(findings, ({ rule }) => rule);
    const failing = new Set(findings.filter(failsRun).map(({ rule }) => rule));
    for (const rule of new Set([...tried.applied, ...fired.keys()])) {
      const counts = byRule.get(rule);
      if (!counts) continue;
      counts.applied++;
      const [finding] = fired.get(rule) ?? [];
      if (!finding) continue;
      counts.hits++;
      if (failing.size === 1 && failing.has(rule)) counts.alone++;
      if (counts.samples.length < most) counts.samples.push({ run: id, finding });
    }
  }
  const rules = [...byRule.values()]
    .filter(({ id, type, hits }) => flags.rule?.includes(id) ?? (type === "contract" || type === "policy" || hits > 0))
    .sort((a, b) => b.hits - a.hits);
  const reasons = [...groupBy(undecided, ({ reason }) => wordingOf(reason)).values()]
    .map((group) => ({
      reason: group[0]?.reason,
      runs: new Set(group.map(({ run }) => run)).size,
      sample: group[0]?.run,
    }))
    .sort((a, b) => b.runs - a.runs);
  const quiet = rules.filter(({ hits }) => hits === 0).map(({ id, applied }) => `${id} (${applied})`);
  print(flags, { runs, verdicts: Object.fromEntries(verdicts), rules, reasons, approximate: [...approximate] }, () => [
    [plural(runs, "run"), ...[...verdicts].sort().map(([verdict, count]) => `${count} ${verdict}`)].join(", "),
    ...approximateText([...approximate]),
    ...rules.filter(({ hits }) => hits > 0).flatMap(hitLines),
    ...(quiet.length > 0 ? ["", `No hits (with the runs that each applied to): ${quiet.join(", ")}`] : []),
    ...(reasons.length > 0 ? ["", "Could not be judged:"] : []),
    ...reasons.slice(0, REASONS).map((each) => `  ${plural(each.runs, "run")}, such as ${each.sample}: ${each.reason}`),
    ...(reasons.length > REASONS ? [`  … and ${reasons.length - REASONS} more`] : []),
  ]);
}

function hitLines({ id, file, line, severity, shadow, applied, hits, alone, samples }: RuleHits): string[] {
  const marks = [file ? `${file}:${line}` : "built in", severity, ...(shadow ? ["shadow"] : [])];
  const only = alone > 0 ? `, ${alone} failed by it alone` : "";
  return [
    "",
    `${id} (${marks.join(", ")}): ${hits} of ${plural(applied, "run")} that it applied to${only}`,
    ...samples.map(({ run, finding }) => `  ${run}: ${finding.mended ? "(mended) " : ""}${finding.message}`),
    ...(hits > samples.length ? [`  … and ${hits - samples.length} more: --rule ${id}`] : []),
  ];
}
