// Which findings a verdict lists.
import { groupBy } from "../../lib/group.js";
import { canonicalJson, type Row } from "../../lib/json.js";
import { type Finding, failsRun } from "../../model/verdict.js";

export const MAX_FINDINGS = 200;

/** Findings that differ only in their rows and calls. */
export function groupAlike(findings: Finding[]): Finding[][] {
  const likeness = (finding: Finding): string => {
    const { rule, kind, tool, table, column } = finding;
    return JSON.stringify([rule, kind, tool, table, column, failsRun(finding)]);
  };
  return [...groupBy(findings, likeness).values()];
}

export function countOf(findings: Finding[]): number {
  return findings.reduce((sum, { count = 1 }) => sum + count, 0);
}

/**
 * Those that fail the run come first, and each is listed once. Past the limit, every sort of finding gets its share,
 * so that none is crowded out, and the last one listed of a sort stands for the rest and keeps their rows.
 */
export function listFindings(found: Finding[]): Finding[] {
  if (found.length < 2) return found;
  const ordered = [...found.filter(failsRun), ...found.filter((finding) => !failsRun(finding))];
  const distinct = [...groupBy(ordered, canonicalJson).values()].map((same) => standFor(same));
  if (distinct.length <= MAX_FINDINGS) return distinct;
  const groups = groupAlike(distinct).slice(0, MAX_FINDINGS);
  const shares = groups.map(() => 1);
  let left = MAX_FINDINGS - groups.length;
  for (const failing of [true, false]) {
    for (let share = 2; share <= MAX_FINDINGS; share++) {
      for (const [at, group] of groups.entries()) {
        if (left === 0 || group.length < share || failsRun(group[0] as Finding) !== failing) continue;
        shares[at] = share;
        left--;
      }
    }
  }
  return groups.flatMap((group, at) => {
    const last = (shares[at] as number) - 1;
    return [...group.slice(0, last), standFor(group.slice(last))];
  });
}

function standFor(findings: Finding[]): Finding {
  const first = findings[0] as Finding;
  if (findings.length === 1) return first;
  const keys = new Map(findings.flatMap(({ key }) => (key ? [[canonicalJson(key), key] as [string, Row]] : [])));
  keys.delete(canonicalJson(first.key));
  return { ...first, count: countOf(findings), ...(keys.size > 0 ? { moreKeys: [...keys.values()] } : {}) };
}
