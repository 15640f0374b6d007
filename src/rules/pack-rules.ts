import { existsSync } from "node:fs";
import { join } from "node:path";
import { compileRules, type RuleSet, readRuleFiles } from "./rule-set.js";

/**
 * The rules of each domain: those in the sub-folder of its name, or the whole folder where no domain has one.
 * A domain that lacks the sub-folder which others have gets the built-in rules alone.
 */
export function readDomainRules(dir: string, domains: Iterable<string>): Map<string, RuleSet> {
  const names = [...domains];
  const hasOwn = (domain: string): boolean => existsSync(join(dir, domain));
  const common = names.some(hasOwn) ? compileRules([]) : loadRules(dir);
  return new Map(names.map((domain) => [domain, hasOwn(domain) ? loadRules(join(dir, domain)) : common]));
}

function loadRules(dir: string): RuleSet {
  return compileRules(readRuleFiles(dir));
}
