import { existsSync } from "node:fs";
import { join } from "node:path";
import { compileRules, loadRules, type RuleSet } from "./rule-set.js";

/** The sub-folders that are named after domains. */
export function foldersOfDomains(dir: string, domains: string[]): Map<string, string> {
  return new Map(domains.map((domain) => [domain, join(dir, domain)] as const).filter(([, path]) => existsSync(path)));
}

/**
 * The rules of each domain: those in the sub-folder of its name, or the whole folder where no domain has one.
 * A domain that lacks the sub-folder which others have gets the built-in rules alone.
 */
export function readDomainRules(dir: string, domains: Iterable<string>): Map<string, RuleSet> {
  const names = [...domains];
  const folders = foldersOfDomains(dir, names);
  const common = folders.size > 0 ? compileRules([]) : loadRules(dir);
  const rulesOf = (folder: string | undefined): RuleSet => (folder ? loadRules(folder) : common);
  return new Map(names.map((domain) => [domain, rulesOf(folders.get(domain))]));
}
