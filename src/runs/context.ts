import type { Logger } from "pino";
import type { Sources } from "../capture/sources.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import type { Evidence } from "../model/evidence.js";
import type { Scope } from "../model/scope.js";
import type { Verdict, VerdictEvent } from "../model/verdict.js";
import type { Db, Sql } from "../store/db.js";
import type { Gathered } from "./gathered.js";
import type { RunSettings } from "./settings.js";

/** What the judging of runs is handed by its node. */
export interface RunsContext {
  db: Db;
  log: Logger;
  settings: RunSettings;
  /** The production rules in force. */
  rules: { readonly current: RuleSet };
  sources: Pick<Sources, "namesFor" | "fence" | "view" | "lookup">;
  /** Spares the judge a second reading of the traces that this node has gathered. */
  gathered?: Gathered;
  /** Adds the findings of stock and learned checks, and notes in the evidence which were used. */
  addSuspicions?(scope: Scope, evidence: Evidence, verdict: Verdict, rules: RuleSet): Promise<Verdict>;
  /** Stores what must be committed together with new verdicts, such as their alerts. */
  withVerdicts(tx: Sql, events: VerdictEvent[]): Promise<void>;
  /** The verdicts are committed. */
  afterVerdicts(events: VerdictEvent[]): void;
  /** Called in the transaction in which runs turn out to be part of others. */
  withMerged(tx: Sql, runPks: number[]): Promise<void>;
}
