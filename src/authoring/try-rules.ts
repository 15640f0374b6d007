// Judges one run by rules that are not in force.
import type { Judged } from "../engine/judge/judge.js";
import type { Answer } from "../engine/judge/lookups.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import type { ColumnTypes } from "../model/column-type.js";
import type { Evidence, Lookup, LookupRequest } from "../model/evidence.js";
import type { Verdict } from "../model/verdict.js";

/** Each round answers one more hop of a chain of lookups. */
const MAX_ROUNDS = 12;
const NOT_STORED = "the stored evidence lacks it, as the rules of that time did not ask for it";

/** A run, with nothing that tells whether it was right. */
export interface SourcedRun {
  evidence: Evidence;
  /** Its stored verdict. A recorded run has none. */
  stored?: Verdict;
  /** Answers any lookup at once, where all the rows are at hand. */
  answer?: Answer;
}

export interface LookedUp {
  lookups: (Lookup & { approximate?: boolean })[];
  columns?: ColumnTypes;
}

export interface RowSource {
  /** Answers lookups that a run's evidence lacks. */
  lookUp(run: SourcedRun, requests: LookupRequest[]): Promise<LookedUp>;
}

export type Needs = Pick<Judged, "needs">;
export type Judge<T> = (evidence: Evidence, rules: RuleSet, answer?: Answer) => T;

export type Tried<T> = T & {
  /** The tables whose rows were read as they are now, since the journal does not reach the run. */
  approximate: string[];
  /** With the lookups that were added. */
  evidence: Evidence;
};

/** Judges one run, and has the source answer the lookups that its evidence lacks. */
export async function tryRules<T extends Needs>(
  source: RowSource,
  run: SourcedRun,
  rules: RuleSet,
  judge: Judge<T>,
): Promise<Tried<T>> {
  const approximate = new Set<string>();
  let { evidence } = run;
  for (let round = 0; ; round++) {
    const judged = judge(evidence, rules, run.answer);
    if (judged.needs.length === 0 || round === MAX_ROUNDS)
      return { ...judged, approximate: [...approximate], evidence };
    const { lookups, columns } = await source.lookUp(run, judged.needs);
    for (const lookup of lookups) if (lookup.approximate) approximate.add(lookup.table);
    evidence = {
      ...evidence,
      lookups: [...evidence.lookups, ...lookups],
      // Evidence with no types at all is judged by its values' looks.
      ...(evidence.columns && { columns: { ...columns, ...evidence.columns } }),
    };
  }
}

export function unanswered(requests: LookupRequest[], why: string): LookedUp {
  return { lookups: requests.map((request) => ({ ...request, error: `${NOT_STORED}, and ${why}` })) };
}
