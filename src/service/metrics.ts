import { Registry } from "prom-client";
import type { VerdictEvent } from "../alerts/record.js";

export interface Metrics {
  registry: Registry;
  /** Counts verdicts once they are committed. */
  countVerdicts(events: VerdictEvent[]): void;
}

export function createMetrics(): Metrics {
  return { registry: new Registry(), countVerdicts() {} };
}
