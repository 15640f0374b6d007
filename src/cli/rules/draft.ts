// Holds a source's runs to rules that are not in force.
import { basename, resolve } from "node:path";
import { foldersOfDomains, loadRules } from "../../authoring/rule-files.js";
import { type Judge, type Needs, type SourcedRun, type Tried, tryRules } from "../../authoring/try-rules.js";
import type { RuleSet } from "../../engine/rules/rule-set.js";
import type { Pack } from "../../packs/pack.js";
import type { RunSource } from "./run-source.js";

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

export function approximateText(tables: string[]): string[] {
  return tables.length > 0 ? [`Approximate: ${tables.join(", ")} may have changed since the run.`] : [];
}
