import { judge } from "../../engine/judge/judge.js";
import { plural, verdictText } from "../../engine/judge/wording.js";
import { approximateText, Draft } from "./draft.js";
import { Counts, type FormatFlag, listPrinter } from "./output.js";
import type { RunSource, SourceFlags } from "./run-source.js";

export interface BacktestFlags extends SourceFlags, FormatFlag {
  gate?: boolean;
}

/** Prints the verdicts that a draft would change. It stores nothing, so it cannot alert. */
export async function backtest(source: RunSource, path: string, flags: BacktestFlags): Promise<void> {
  const [moves, fired] = [new Counts(), new Counts()];
  const printer = listPrinter(flags);
  let [total, changed, approximated] = [0, 0, 0];
  for await (const { run, tried } of new Draft(path, source).tryAll(judge)) {
    const { verdict, approximate } = tried;
    // No rule has looked at a recorded run.
    const was = run.stored?.verdict ?? "unchecked";
    total++;
    if (approximate.length > 0) approximated++;
    for (const rule of new Set(verdict.findings.map((finding) => finding.rule))) fired.add(rule);
    if (verdict.verdict === was) continue;
    changed++;
    moves.add(`${was} -> ${verdict.verdict}`);
    const { id } = run.evidence.run;
    printer.add({ id, was, ...verdict, approximate }, () => [
      ...verdictText(`${id} (was ${was})`, verdict).split("\n"),
      ...approximateText(approximate).map((line) => `  ${line}`),
    ]);
  }
  printer.end();
  const summary = [
    `${plural(total, "run")} judged, ${changed} would change.`,
    ...moves.lines(),
    ...(fired.size > 0 ? ["Runs with a finding, by rule:", ...fired.lines()] : []),
    ...(approximated > 0 ? [`Approximate, as rows were read as they are now: ${plural(approximated, "run")}.`] : []),
  ];
  console.error(summary.join("\n"));
}
