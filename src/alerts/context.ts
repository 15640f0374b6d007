import type { Logger } from "pino";
import type { Db } from "../store/db.js";
import type { AlertSettings } from "./settings.js";

export const DELIVERY_RESULTS = ["delivered", "retried", "failed"] as const;

/** What alerts are handed by their node. */
export interface AlertsContext {
  db: Db;
  log: Logger;
  settings: AlertSettings;
  /** The address that links start with, with no slash at its end. */
  baseUrl(): string;
  /** Every production verdict also goes to a Kafka topic. */
  publishesVerdicts: boolean;
  countDelivery(receiver: string, result: (typeof DELIVERY_RESULTS)[number]): void;
}
