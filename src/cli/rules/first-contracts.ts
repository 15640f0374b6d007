// The contracts that `rules init` drafts.
import { isMap, parseDocument } from "yaml";
import type { SourcedRun } from "../../authoring/try-rules.js";
import { judge } from "../../engine/judge/judge.js";
import { draftRules } from "../../engine/learn/draft.js";
import { Learner } from "../../engine/learn/learner.js";
import { compileRules, type RuleSet } from "../../engine/rules/rule-set.js";
import type { Evidence } from "../../model/evidence.js";
import type { PackTable } from "../../packs/format.js";
import { Counts } from "./output.js";

/** A draft that flags more of its own runs has more likely missed a branch than found a bug. */
const MAX_FLAGGED_SHARE = 0.1;

/** For the tools that have no contract yet. Undefined if there are none. */
export function draftContracts(
  runs: (SourcedRun & { shown: Evidence })[],
  existing: RuleSet | undefined,
  tables: Record<string, PackTable> = {},
): string | undefined {
  const learner = new Learner(existing);
  const sound = runs.filter(({ stored }) => stored?.verdict !== "fail");
  const oldestFirst = sound.toSorted((a, b) => a.evidence.run.startMs - b.evidence.run.startMs);
  // A value that never varies is drafted as a literal, so secrets must be gone by then.
  for (const { shown } of oldestFirst) learner.add(shown);
  const agents = [...new Set(runs.map(({ evidence }) => evidence.run.agent))];
  const hasContract = (tool: string): boolean =>
    existing !== undefined &&
    (existing.summaries.some(({ id }) => id === `contract.${tool}`) ||
      agents.some((agent) => existing.program.forAgent(agent).contracts.has(tool)));
  const calls = new Map([...learner.soundCalls()].filter(([tool]) => !hasContract(tool)));
  if (calls.size === 0) return undefined;
  const ignored = Object.entries(tables).flatMap(([table, { ignore }]) =>
    ignore.length > 0 ? [[table, ignore] as const] : [],
  );
  return withMisfitsOnTrial(draftRules(calls, { ignored: new Map(ignored) }), [...calls.keys()], sound, existing);
}

function withMisfitsOnTrial(text: string, tools: string[], runs: SourcedRun[], existing: RuleSet | undefined): string {
  const rules = compileRules([...(existing?.files ?? []), { path: "(drafted contracts)", text }]);
  const [applied, flagged] = [new Counts(), new Counts()];
  for (const { evidence, answer } of runs) {
    const judged = judge(evidence, rules, answer);
    for (const rule of judged.applied) applied.add(rule);
    for (const rule of new Set(judged.verdict.findings.map((finding) => finding.rule))) flagged.add(rule);
  }
  const document = parseDocument(text);
  for (const tool of tools) {
    const [outOf = 0, hits = 0] = [applied, flagged].map((counts) => counts.get(`contract.${tool}`));
    const contract = document.getIn(["contracts", tool]);
    if (hits <= outOf * MAX_FLAGGED_SHARE || !isMap(contract)) continue;
    const mark = document.createNode(true);
    mark.comment = ` It flags ${hits} of the ${outOf} runs that it was drafted from. Read those hits.`;
    contract.items.unshift(document.createPair("shadow", mark));
  }
  return document.toString({ lineWidth: 120, flowCollectionPadding: false });
}
