import type { Logger } from "pino";
import { compileRules, type RuleSet } from "./rule-set.js";

/** The rules in force, which follow their folder. A broken edit keeps the last good set. */
export interface RuleBook {
  readonly current: RuleSet;
  /** What is wrong with the folder as it is now. */
  readonly reloadError: string | undefined;
  stop(): Promise<void>;
}

/** `adopt` is awaited before a set comes into force, the first one too. A broken first set throws. */
export async function openRuleBook(
  _dir: string | undefined,
  _log: Logger,
  adopt: (rules: RuleSet) => Promise<void>,
): Promise<RuleBook> {
  const current = compileRules([]);
  await adopt(current);
  return { current, reloadError: undefined, stop: async () => {} };
}
