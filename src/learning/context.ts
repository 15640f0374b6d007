import type { Logger } from "pino";
import type { RuleSet } from "../engine/rules/rule-set.js";
import type { Db } from "../store/db.js";
import type { CheckSettings } from "./settings.js";

/** What learning is handed by its node. */
export interface LearningContext {
  db: Db;
  log: Logger;
  settings: CheckSettings;
  /** The production rules in force. */
  rules: { readonly current: RuleSet };
}
