import type { Logger } from "pino";
import { compileRules, type RuleFile, type RuleSet, stopAt } from "../engine/rules/rule-set.js";
import { InputError, messageOf } from "../lib/errors.js";
import { startLoop } from "../lib/loop.js";
import { formatProblem, type Problem } from "../lib/yaml.js";
import type { Catalog } from "./catalog.js";
import { checkNames, type NameReport } from "./check-names.js";
import { type CatalogSource, LiveCatalog } from "./live-catalog.js";
import { loadRules, readRuleFiles } from "./rule-files.js";

/** File events are lost on network and ConfigMap mounts, so the folder is read again at this interval. */
const POLL_MS = 1000;
/** The rules in force are held to the catalog at every so many polls. */
const POLLS_PER_CHECK = 5;
/** For so many polls, what an unreachable database said last still counts against an edit. */
const POLLS_OF_TRUST = 60;

/** The rules in force, which follow their folder. A broken edit keeps the last good set. */
export interface LiveRules {
  readonly current: RuleSet;
  /** What is wrong with the folder as it is now. */
  readonly reloadError: string | undefined;
  /** Tables and columns that the rules in force name, and the watched databases lack. */
  readonly problems: Problem[];
  /** Tools, arguments and enum values that the rules in force name, and that have not been seen. */
  readonly warnings: Problem[];
  /** From this call on, edits and the rules in force are checked against the names that really exist. */
  checkAgainst(source: CatalogSource): void;
  /** Holds other rules to those names, as far as they can be had within a few seconds. */
  checkNamesOf(rules: RuleSet): Promise<NameReport>;
  /** Those names as they are now. It throws if a database does not answer. */
  readCatalog(): Promise<Catalog>;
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
  const live = new FollowedRules(first, log, adopt, new LiveCatalog(log, pollMs * POLLS_OF_TRUST));
  if (dir !== undefined) live.stop = startLoop("reloading the rules", log, pollMs, () => live.poll(dir)).stop;
  return live;
}

class FollowedRules implements LiveRules {
  reloadError: string | undefined;
  problems: Problem[] = [];
  warnings: Problem[] = [];
  stop = async (): Promise<void> => {};
  private lastRead: string;
  private handled: string | undefined;
  private compiled: { read: string; rules?: RuleSet; error?: unknown } | undefined;
  /** Stands until the next check, so that a refused edit does not query the database at every poll. */
  private refused: { rules: RuleSet; problems: Problem[] } | undefined;
  private pollsToCheck = 0;

  constructor(
    public current: RuleSet,
    private readonly log: Logger,
    private readonly adopt: (rules: RuleSet) => Promise<void>,
    private readonly catalog: LiveCatalog,
  ) {
    this.handled = this.lastRead = JSON.stringify(current.files);
  }

  checkAgainst(source: CatalogSource): void {
    this.catalog.source = source;
    this.pollsToCheck = 0;
  }

  async checkNamesOf(rules: RuleSet): Promise<NameReport> {
    const { catalog, trusted } = await this.catalog.latest(rules);
    return checkNames(rules, trusted ? catalog : {});
  }

  readCatalog(): Promise<Catalog> {
    return this.catalog.read();
  }

  async poll(dir: string): Promise<void> {
    try {
      await this.reload(dir);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // A refused edit is tried again, as the migration that it waits for may come.
      this.handled = undefined;
      if (this.reloadError !== error.message) this.log.error({ problem: error.message }, "the rules were not reloaded");
      this.reloadError = messageOf(error);
    }
    if (this.pollsToCheck-- > 0) return;
    this.pollsToCheck = POLLS_PER_CHECK - 1;
    this.refused = undefined;
    await this.checkRulesInForce();
  }

  private async reload(dir: string): Promise<void> {
    const files = readRuleFiles(dir);
    const [previous, read] = [this.lastRead, JSON.stringify(files)];
    this.lastRead = read;
    // Half of an edit can be valid rules, so the folder must read the same twice.
    if (read === this.handled || read !== previous) return;
    if (files.length === 0) throw new InputError(`${dir} no longer holds a rule file`);
    const rules = this.compileOnce(files, read);
    if (rules.version !== this.current.version) {
      await this.refuseNewMistakes(rules);
      await this.adopt(rules);
      this.current = rules;
      this.pollsToCheck = 0;
      this.log.info({ version: rules.version }, "rules reloaded");
    }
    this.handled = read;
    this.reloadError = undefined;
  }

  private compileOnce(files: RuleFile[], read: string): RuleSet {
    if (this.compiled?.read !== read) {
      try {
        this.compiled = { read, rules: compileRules(files) };
      } catch (error) {
        this.compiled = { read, error };
      }
    }
    if (!this.compiled.rules) throw this.compiled.error;
    return this.compiled.rules;
  }

  /** A name that the rules in force have lost too does not count, or a migration would block every other edit. */
  private async refuseNewMistakes(edited: RuleSet): Promise<void> {
    if (this.refused?.rules === edited) stopAt(this.refused.problems);
    const { catalog, trusted } = await this.catalog.latest(edited);
    if (!trusted) return;
    const known = new Set(checkNames(this.current, catalog).missing.map(({ message }) => message));
    const problems = checkNames(edited, catalog).missing.filter(({ message }) => !known.has(message));
    this.refused = { rules: edited, problems };
    stopAt(problems);
  }

  private async checkRulesInForce(): Promise<void> {
    const { catalog } = await this.catalog.latest(this.current);
    const { missing, mistyped, unseen } = checkNames(this.current, catalog);
    const warnings = [...mistyped, ...unseen];
    for (const problem of newIn(missing, this.problems))
      this.log.error({ problem }, "a rule in force names what the database lacks");
    for (const problem of newIn(warnings, this.warnings))
      this.log.warn({ problem }, "a rule in force names what has not been seen");
    [this.problems, this.warnings] = [missing, warnings];
  }
}

function newIn(problems: Problem[], earlier: Problem[]): string[] {
  const told = new Set(earlier.map(formatProblem));
  return problems.map(formatProblem).filter((line) => !told.has(line));
}
