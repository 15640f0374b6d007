import type { Logger } from "pino";
import type { AlertsContext } from "../alerts/context.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import type { Redactor } from "../redaction/redact.js";
import type { RedactSettings } from "../redaction/settings.js";
import type { Db } from "../store/db.js";
import type { ApprovalState } from "./schemas.js";
import type { ApprovalSettings } from "./settings.js";

/** What approvals are handed by their node. */
export interface ApprovalsContext {
  db: Db;
  log: Logger;
  settings: ApprovalSettings;
  alerts: Pick<AlertsContext, "settings" | "baseUrl">;
  rules: { readonly current: RuleSet };
  redactor: Redactor;
  redact: RedactSettings;
  /** Says that an approval has come into this state, once that is committed. */
  onState(agent: string, state: ApprovalState): void;
  isStopping(): boolean;
}
