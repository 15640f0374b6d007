// Adds the findings of stock checks and learned contracts to a verdict. They only warn.

import type { Evidence } from "../../model/evidence.js";
import { isSuspicion } from "../../model/suspect.js";
import type { Finding, Verdict } from "../../model/verdict.js";
import { breachesOf, compileContract, evaluationOf } from "../learn/breaches.js";
import type { LearnedSet, LearnedTool } from "../learn/learned-set.js";
import type { RuleSet } from "../rules/rule-set.js";
import { inspect } from "./checks.js";
import { digestOf, likeOf } from "./inspection.js";

export { STOCK_CHECKS } from "./checks.js";

export const MAX_PER_RULE = 10;
const MAX_FINDINGS = 50;

export interface SuspicionOptions {
  /** The written rules. What they ignore or declare read-only is left alone. */
  rules?: RuleSet;
  learned?: LearnedSet;
  /** Rule ids, or prefixes that end in `*`. */
  off?: string[];
}

/** Pure. All of the verdict but its findings stays as it is. */
export function addSuspicions(evidence: Evidence, verdict: Verdict, options: SuspicionOptions = {}): Verdict {
  const { rules, learned, off = [] } = options;
  const evaluation = evaluationOf(evidence, rules);
  if (!evaluation) return verdict;
  const tools = new Map(learned?.tools.map((entry) => [entry.tool, entry]));
  const { report } = evaluation;
  const experience = {
    profileOf: (tool: string) => tools.get(tool)?.profile,
    isSeasoned: learned?.isSeasoned === true,
  };
  const inspection = inspect(evaluation, experience);
  for (const sighting of inspection.sightings) {
    const { rule, call, breach, about } = sighting;
    if (!breach || learned?.accepted.includes(digestOf(likeOf(sighting)))) continue;
    if (about !== "custom" || learned?.customs.includes(rule))
      report.find({ id: rule, severity: "warning", shadow: false }, { call: call?.id, ...breach });
  }
  const breaches = [...new Set(evidence.calls.map(({ tool }) => tool))].flatMap((tool) => {
    const entry = tools.get(tool);

    if (!entry?.rule || !entry.yaml || inspection.hasContract({ tool }) || isOff(entry.rule, off)) return [];
    const contract = contractOf(entry);
    return (contract ? breachesOf(evaluation, tool, contract) : []).map((finding) => ({
      ...finding,
      rule: entry.rule as string,
    }));
  });

  const written = verdict.findings.filter((finding) => !isSuspicion(finding));
  const counts = new Map<string, number>();
  const added = [...report.findings, ...breaches].filter((finding) => {
    const count = counts.get(finding.rule) ?? 0;
    if (count >= MAX_PER_RULE || isOff(finding.rule, off) || written.some((other) => covers(other, finding)))
      return false;
    counts.set(finding.rule, count + 1);
    return true;
  });
  return { ...verdict, findings: [...written, ...added.slice(0, MAX_FINDINGS)] };
}

export function isOff(rule: string, off: string[]): boolean {
  return off.some((entry) => (entry.endsWith("*") ? rule.startsWith(entry.slice(0, -1)) : rule === entry));
}

/** Whether a written rule has found the same thing. One on trial has no say. */
function covers(written: Finding, suspicion: Finding): boolean {
  if (written.shadow) return false;
  if (suspicion.key === null) return written.call === suspicion.call && written.kind === suspicion.kind;
  const isSameRow = written.table === suspicion.table && JSON.stringify(written.key) === JSON.stringify(suspicion.key);
  return isSameRow && (written.column === suspicion.column || suspicion.column === null);
}

const compiled = new WeakMap<LearnedTool, RuleSet | undefined>();

function contractOf(entry: LearnedTool): RuleSet | undefined {
  if (!compiled.has(entry)) compiled.set(entry, compileContract(entry.yaml as string));
  return compiled.get(entry);
}
