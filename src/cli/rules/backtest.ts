import { loadRules } from "../../authoring/rule-files.js";
import { judge } from "../../engine/judge/judge.js";
import { plural, verdictText } from "../../engine/judge/wording.js";
import type { LookupRequest } from "../../model/evidence.js";
import { type StoredFlags, visitStoredRuns } from "./stored-runs.js";

export interface BacktestFlags extends StoredFlags {
  format: "text" | "jsonl";
}

const NOT_STORED = "the stored evidence lacks it, as the rules of that time did not ask for it";

/** Prints the verdicts that a draft would change. It stores nothing, so it cannot alert. */
export async function backtest(path: string, flags: BacktestFlags): Promise<void> {
  const draft = loadRules(path);
  const moves = new Map<string, number>();
  const fired = new Map<string, number>();
  const count = (counts: Map<string, number>, name: string) => counts.set(name, (counts.get(name) ?? 0) + 1);
  let total = 0;
  await visitStoredRuns(flags, ({ verdict: { verdict: was }, evidence }) => {
    total++;
    const { verdict } = judge(evidence, draft, (request: LookupRequest) => ({ ...request, error: NOT_STORED }));
    for (const rule of new Set(verdict.findings.map((finding) => finding.rule))) count(fired, rule);
    if (verdict.verdict === was) return;
    count(moves, `${was} -> ${verdict.verdict}`);
    const { id } = evidence.run;
    console.log(
      flags.format === "jsonl" ? JSON.stringify({ id, was, ...verdict }) : verdictText(`${id} (was ${was})`, verdict),
    );
  });
  const changed = [...moves.values()].reduce((sum, moved) => sum + moved, 0);
  const lines = (counts: Map<string, number>) => [...counts].sort().map(([name, runs]) => `  ${name}: ${runs}`);
  const rules = fired.size > 0 ? ["Runs with a finding, by rule:", ...lines(fired)] : [];
  console.error([`${plural(total, "run")} judged, ${changed} would change.`, ...lines(moves), ...rules].join("\n"));
}
