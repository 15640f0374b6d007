import type { Logger } from "pino";
import type { AlertsContext } from "../alerts/context.js";
import type { SourceSettings } from "../capture/settings.js";
import type { Sources } from "../capture/sources.js";
import type { KafkaSettings } from "../kafka/settings.js";
import type { RunsContext } from "../runs/context.js";
import type { Db } from "../store/db.js";
import type { CanarySettings } from "./settings.js";

/** The node that a canary plays into, and keeps its history in. */
export interface CanaryContext {
  db: Db;
  log: Logger;
  settings: CanarySettings;
  sourceSettings: SourceSettings[];
  kafka?: KafkaSettings;
  sources: Pick<Sources, "attach" | "watchNewTables">;
  alerts: AlertsContext;
  /** Cases are judged by production's rules. */
  runs: RunsContext;
  /** Where the node listens. */
  url(): string;
  /** A token that this node alone knows, until it is revoked. */
  lendToken(role: "ingest" | "viewer"): { token: string; revoke(): void };
}
