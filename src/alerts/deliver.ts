// Empties one receiver's outbox. No transaction is open while a request is.

import { backoffMs } from "../lib/backoff.js";
import { pause } from "../lib/concurrency.js";
import { composeApprovalMessage } from "./approval-messages.js";
import type { AlertsContext } from "./context.js";
import { composeMessage } from "./message.js";
import { type SendFailure, send, TIMEOUT_MS } from "./send.js";
import type { Receiver } from "./settings.js";
import {
  type Attempt,
  type ClaimedDelivery,
  claimDeliveries,
  finishAttempts,
  withholdPages,
} from "./sql/deliveries.js";

const LEASE_MS = TIMEOUT_MS + 5000;
const MAX_RETRY_AFTER_MS = 15 * 60_000;
/** A receiver that takes nothing is left alone this long, however many messages wait for it. */
const REST_AFTER_FAILURE_MS = 1000;

/** Slack takes a message a second, Teams four, and PagerDuty about 120 a minute. Opsgenie's limit is by plan. */
const PACES: Record<Receiver["type"], { atOnce: number; restMs: number }> = {
  webhook: { atOnce: 16, restMs: 0 },
  slack: { atOnce: 1, restMs: 1000 },
  teams: { atOnce: 1, restMs: 1000 },
  opsgenie: { atOnce: 1, restMs: 500 },
  pagerduty: { atOnce: 1, restMs: 500 },
  alertmanager: { atOnce: 16, restMs: 0 },
};

const askedDelay = (failure?: SendFailure): number => Math.min(failure?.retryAfterMs ?? 0, MAX_RETRY_AFTER_MS);

/** Doubles up to 10 s while a page is fresh, and later up to 5 minutes. Jitter spreads the tries. */
function retryDelayMs({ attempts, ageMs }: ClaimedDelivery): number {
  return backoffMs(attempts, { firstMs: 500, maxMs: ageMs < 60 * 60_000 ? 10_000 : 300_000, jitter: 0.25 });
}

function attemptOf(delivery: ClaimedDelivery, failure: SendFailure | undefined, giveUpAfterMs: number): Attempt {
  const { id, attempts } = delivery;
  if (!failure) return { id, attempts, state: "delivered" };
  const { error, final } = failure;
  if (final || delivery.ageMs >= giveUpAfterMs) return { id, attempts, state: "failed", error };
  return { id, attempts, state: "pending", error, retryInMs: Math.max(retryDelayMs(delivery), askedDelay(failure)) };
}

/** Sends one batch. True if there was one. */
export async function deliverDue(alerts: AlertsContext, receiver: Receiver, stop: AbortSignal): Promise<boolean> {
  const settings = alerts.settings;
  const pace = PACES[receiver.type];
  const batch = await claimDeliveries(alerts.db, receiver.name, pace.atOnce, LEASE_MS);
  if (batch.length === 0) return false;
  const site = { baseUrl: alerts.baseUrl(), traceUrl: settings.traceUrl };
  const failures = await Promise.all(
    batch.map(({ messageId, type, createdAt, incident, page }) => {
      const head = { id: messageId, type, createdAt };
      const about = JSON.parse(page ?? "null");
      const message =
        incident === null
          ? composeApprovalMessage({ ...head, approval: about }, site.baseUrl)
          : composeMessage({ ...head, incident: JSON.parse(incident), run: about }, site);
      return send(receiver, message, settings, stop);
    }),
  );
  const attempts = batch.map((delivery, index) => attemptOf(delivery, failures[index], settings.giveUpAfter));
  await finishAttempts(alerts.db, attempts);
  report(alerts, receiver.name, attempts);
  // A silence may have begun while these were in flight.
  const retried = batch.flatMap(({ incidentId }, index) => (failures[index] && incidentId ? [incidentId] : []));
  if (retried.length > 0) await withholdPages(alerts.db, retried);

  const restMs = Math.max(
    pace.restMs,
    failures.every(Boolean) ? REST_AFTER_FAILURE_MS : 0,
    ...failures.map(askedDelay),
  );
  if (restMs > 0) await pause(restMs, stop);
  return true;
}

/** An answer may echo the message with its values, so the log gets only its status, and a one-word reason. */
const gistOf = (error = ""): string =>
  /^HTTP \d+ [a-z_]+$/.test(error) ? error : error.replace(/^(HTTP \d+) .*/, "$1");

function report({ log, countDelivery }: AlertsContext, receiver: string, attempts: Attempt[]): void {
  for (const { id, state, error } of attempts) {
    countDelivery(receiver, state === "pending" ? "retried" : state);
    if (state === "failed") log.error({ receiver, delivery: id, error: gistOf(error) }, "an alert was given up on");
  }
  const retried = attempts.find(({ state }) => state === "pending");
  if (retried)
    log.warn({ receiver, error: gistOf(retried.error) }, "an alert was not delivered, and will be tried again");
}
