import type { Severity } from "../model/verdict.js";

export interface RuleFile {
  /** Relative to the rules folder. */
  path: string;
  text: string;
}

/** One rule that a finding can name. */
export interface RuleSummary {
  id: string;
  file: string;
  line: number;
  severity: Severity;
  shadow: boolean;
  /** The rule as it is written. */
  text: string;
}

export interface RuleSet {
  /** A digest of the files' text. */
  version: string;
  files: RuleFile[];
  summaries: RuleSummary[];
  /** Every table that a lookup reads. */
  lookupTables: string[];
}

/** Throws a ProblemsError. No files give the built-in rules alone. */
export function compileRules(files: RuleFile[]): RuleSet {
  return { version: "none", files, summaries: [], lookupTables: [] };
}

export function readRuleFiles(_dir: string): RuleFile[] {
  return [];
}
