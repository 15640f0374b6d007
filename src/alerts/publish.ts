// Carries every production verdict to the verdicts topic.

import type { VerdictEvent } from "../model/verdict.js";
import { failsRun } from "../model/verdict.js";
import { storable } from "../store/db.js";
import type { AlertsContext } from "./context.js";
import { runUrl } from "./message.js";
import { pageOf, safeText } from "./page.js";
import {
  claimVerdictMessages,
  deleteVerdictMessages,
  releaseVerdictMessages,
  type VerdictMessage,
} from "./sql/verdict-outbox.js";

/** Sends messages to the verdicts topic, and resolves once the broker has them. */
export type Publish = (messages: { key: string; value: string }[]) => Promise<void>;

/** Half of the 1 MB that a broker takes in one batch by default. */
const BATCH = { count: 1000, bytes: 512 * 1024 };
const LEASE_MS = 30_000;
const MAX_REASONS = 10;

export function verdictMessage(alerts: AlertsContext, event: VerdictEvent): VerdictMessage {
  const { verdict, findings, reasons, rulesVersion } = event.verdict;
  const failingFirst = findings.toSorted((a, b) => Number(failsRun(b)) - Number(failsRun(a)));
  const value = {
    ...pageOf(event, failingFirst),
    verdict,
    previous: event.previous,
    rejudged: event.rejudged,
    reasons: reasons.slice(0, MAX_REASONS).map((reason) => safeText(reason)),
    rulesVersion,
    judgedAt: new Date().toISOString(),
    url: runUrl(alerts.baseUrl(), event.runId),
  };
  return { runPk: event.runPk, key: storable(event.runId), value: JSON.stringify(value) };
}

/** Publishes one batch. True if there was one. */
export async function publishVerdicts({ db }: AlertsContext, publish: Publish): Promise<boolean> {
  const batch = await claimVerdictMessages(db, BATCH, LEASE_MS);
  if (batch.length === 0) return false;
  const ids = batch.map(({ id }) => id);
  try {
    await publish(batch.map(({ key, value }) => ({ key, value })));
  } catch (error) {
    await releaseVerdictMessages(db, ids);
    throw error;
  }
  await deleteVerdictMessages(db, ids);
  return true;
}
