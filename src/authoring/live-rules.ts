import type { Logger } from "pino";
import { compileRules, type RuleSet } from "../engine/rules/rule-set.js";
import { InputError, messageOf } from "../lib/errors.js";
import { startLoop } from "../lib/loop.js";
import { loadRules, readRuleFiles } from "./rule-files.js";

/** File events are lost on network and ConfigMap mounts, so the folder is read again at this interval. */
const POLL_MS = 1000;

/** The rules in force, which follow their folder. A broken edit keeps the last good set. */
export interface LiveRules {
  readonly current: RuleSet;
  /** What is wrong with the folder as it is now. */
  readonly reloadError: string | undefined;
  stop(): Promise<void>;
}

/** `adopt` is awaited before a set comes into force, the first one too. A broken first set throws. */
export async function openLiveRules(
  dir: string | undefined,
  log: Logger,
  adopt: (rules: RuleSet) => Promise<void>,
  pollMs = POLL_MS,
): Promise<LiveRules> {
  const first = dir === undefined ? compileRules([]) : loadRules(dir);
  await adopt(first);
  const book = { current: first, reloadError: undefined as string | undefined, stop: async () => {} };
  if (dir === undefined) return book;

  let lastRead = JSON.stringify(first.files);
  let handled: string | undefined = lastRead;
  const poll = async (): Promise<void> => {
    try {
      const files = readRuleFiles(dir);
      const [previous, read] = [lastRead, JSON.stringify(files)];
      lastRead = read;
      // Half of an edit can be valid rules, so the folder must read the same twice.
      if (read === handled || read !== previous) return;
      if (files.length === 0) throw new InputError(`${dir} no longer holds a rule file`);
      const rules = compileOnce(files, read);
      if (rules.version !== book.current.version) {
        await adopt(rules);
        book.current = rules;
        log.info({ version: rules.version }, "rules reloaded");
      }
      handled = read;
      book.reloadError = undefined;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      handled = undefined;
      if (book.reloadError !== messageOf(error))
        log.error({ problem: messageOf(error) }, "the rules were not reloaded");
      book.reloadError = messageOf(error);
    }
  };

  let refused: { read: string; error: unknown } | undefined;
  const compileOnce = (files: RuleSet["files"], read: string): RuleSet => {
    if (refused?.read === read) throw refused.error;
    try {
      return compileRules(files);
    } catch (error) {
      refused = { read, error };
      throw error;
    }
  };
  book.stop = startLoop("reloading the rules", log, pollMs, poll).stop;
  return book;
}
