// Holds a source's runs to rules that are not in force.
import { basename, resolve } from "node:path";
import { foldersOfDomains, loadRules } from "../../authoring/rule-files.js";
import type { Judged } from "../../engine/judge/judge.js";
import type { Answer } from "../../engine/judge/lookups.js";
import type { RuleSet } from "../../engine/rules/rule-set.js";
import type { Evidence } from "../../model/evidence.js";
import type { Pack } from "../../packs/pack.js";
import type { RunSource, SourcedRun } from "./run-source.js";

/** Each round answers one more hop of a chain of lookups. */
const MAX_ROUNDS = 12;

export type Judge<T> = (evidence: Evidence, rules: RuleSet, answer?: Answer) => T;

/** `approximate` lists the tables whose rows were read as they are now, since the journal does not reach the run. */
export type Tried<T> = T & { approximate: string[] };

/** The folder for each domain of a pack: its sub-folder, or the path itself. Without a domain, it is for all runs. */
export function foldersOf(path: string, pack: Pack | undefined): { folder: string; domain?: string }[] {
  const domains = [...(pack?.domains.keys() ?? [])];
  const folders = [...foldersOfDomains(path, domains)].map(([domain, folder]) => ({ folder, domain }));
  return folders.length > 0
    ? folders
    : [{ folder: path, domain: domains.find((name) => name === basename(resolve(path))) }];
}

export class Draft {
  readonly sets: { rules: RuleSet; domain?: string }[];

  constructor(
    path: string,
    private readonly source: RunSource,
  ) {
    this.sets = foldersOf(path, source.pack).map(({ folder, domain }) => ({ rules: loadRules(folder), domain }));
  }

  /** Undefined for a run of a domain that the draft is not about. */
  rulesFor({ evidence }: SourcedRun): RuleSet | undefined {
    return this.sets.find(({ domain }) => domain === undefined || domain === evidence.run.agent)?.rules;
  }

  async *tryAll<T extends Needs>(
    judge: Judge<T>,
  ): AsyncGenerator<{ run: SourcedRun; rules: RuleSet; tried: Tried<T> }> {
    for await (const run of this.source.runs()) {
      const rules = this.rulesFor(run);
      if (rules) yield { run, rules, tried: await tryRules(this.source, run, rules, judge) };
    }
  }
}

type Needs = Pick<Judged, "needs">;

/** Judges one run, and has the source answer the lookups that its evidence lacks. */
export async function tryRules<T extends Needs>(
  source: RunSource,
  run: SourcedRun,
  rules: RuleSet,
  judge: Judge<T>,
): Promise<Tried<T>> {
  const approximate = new Set<string>();
  let { evidence } = run;
  for (let round = 0; ; round++) {
    const judged = judge(evidence, rules, run.answer);
    if (judged.needs.length === 0 || round === MAX_ROUNDS) return { ...judged, approximate: [...approximate] };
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

export function approximateText(tables: string[]): string[] {
  return tables.length > 0 ? [`Approximate: ${tables.join(", ")} may have changed since the run.`] : [];
}
