import { type CoverageReport, RuleCoverage } from "../../authoring/rule-coverage.js";
import { explain } from "../../engine/judge/explain.js";
import { plural } from "../../engine/judge/wording.js";
import type { RuleSet } from "../../engine/rules/rule-set.js";
import { groupBy } from "../../lib/group.js";
import { Draft } from "./draft.js";
import { type FormatFlag, print } from "./output.js";
import type { RunSource } from "./run-source.js";

export async function showCoverage(source: RunSource, path: string, flags: FormatFlag): Promise<void> {
  const draft = new Draft(path, source);
  const coverages = new Map<RuleSet, RuleCoverage>(draft.sets.map(({ rules }) => [rules, new RuleCoverage(rules)]));
  for await (const { run, rules, tried } of draft.tryAll(explain)) coverages.get(rules)?.add(run.evidence, tried);
  const all = [...coverages.values()].map((coverage) => coverage.report());
  // A domain that the flags left out has no runs, which does not make its rules dead.
  const reports = all.length > 1 ? all.filter(({ runs }) => runs > 0) : all;
  const report: CoverageReport = {
    runs: reports.reduce((sum, { runs }) => sum + runs, 0),
    tools: reports.flatMap(({ tools }) => tools),
    unreadColumns: reports.flatMap(({ unreadColumns }) => unreadColumns),
    neverApplied: reports.flatMap(({ neverApplied }) => neverApplied),
    neverFired: reports.flatMap(({ neverFired }) => neverFired),
  };
  print(flags, report, () => reportLines(report));
}

function reportLines({ runs, tools, unreadColumns, neverApplied, neverFired }: CoverageReport): string[] {
  const section = (heading: string, lines: string[]): string[] => [
    "",
    `${heading}:${lines.length === 0 ? " none" : ""}`,
    ...lines.map((line) => `  ${line}`),
  ];
  const byTable = [...groupBy(unreadColumns, ({ table }) => table)].map(([table, columns]) => {
    const names = columns.map(
      ({ column, rows, free }) => `${column} (${plural(rows, "row")}${free ? ", may change" : ""})`,
    );
    return `${table}: ${names.join(", ")}`;
  });
  return [
    `${plural(runs, "run")}.`,
    ...section(
      "Tools that wrote",
      tools.map(({ tool, calls, contract, checks }) => {
        const checked = checks.length > 0 ? plural(checks.length, "check") : "NO CHECK";
        return `${tool}: ${plural(calls, "call")}, ${contract ? "a contract" : "NO CONTRACT"}, ${checked}`;
      }),
    ),
    ...section("Written columns that no rule reads", byTable),
    ...section(
      "Rules that never applied",
      neverApplied.map(({ id, file, line, why }) => `${id} (${file}:${line}): ${why}`),
    ),
    ...section(
      "Rules that applied and never fired, which only a test case can vouch for",
      neverFired.map(({ id, file, line, applied }) => `${id} (${file}:${line}): ${plural(applied, "run")}`),
    ),
  ];
}
