// What the rest of the monitor tells alerts. Each function works in its caller's transaction.

import { PRODUCTION } from "../model/scope.js";
import type { VerdictEvent } from "../model/verdict.js";
import { type Sql, storable } from "../store/db.js";
import { announce, resolve } from "./announce.js";
import type { AlertsContext } from "./context.js";
import { countIntoIncidents, leaveIncidents, rejoinIncidents } from "./failures.js";
import { safeText } from "./page.js";
import { verdictMessage } from "./publish.js";
import type { Cause } from "./schemas.js";
import { forgetDeliveries } from "./sql/deliveries.js";
import { deleteMemberships } from "./sql/incident-runs.js";
import { ensureIncidents, lockIncidentKeys, openIncidents, rewordNotice } from "./sql/incidents.js";
import { activeSilences } from "./sql/silences.js";
import { forgetVerdictMessages, queueVerdictMessages } from "./sql/verdict-outbox.js";

/** Counts verdicts into incidents and queues their alerts, in the transaction that stores the verdicts. */
export async function recordVerdicts(tx: Sql, alerts: AlertsContext, events: VerdictEvent[]): Promise<void> {
  const production = events.filter(({ scope }) => scope === PRODUCTION);
  if (alerts.publishesVerdicts) {
    await queueVerdictMessages(
      tx,
      production.map((event) => verdictMessage(alerts, event)),
    );
  }
  await countIntoIncidents(tx, alerts, production);
}

/** Takes runs out of their incidents: they were reviewed, or turned out to be part of another run (`revised`). */
export async function settleRuns(tx: Sql, runPks: number[], cause: Cause): Promise<void> {
  await leaveIncidents(tx, runPks, cause);
}

/** Undoes `settleRuns` for runs whose review was taken back. Each event is its run's latest revision. */
export async function unsettleRuns(tx: Sql, alerts: AlertsContext, events: VerdictEvent[]): Promise<void> {
  await rejoinIncidents(
    tx,
    alerts,
    events.filter(({ scope }) => scope === PRODUCTION),
  );
}

/** Removes all that alerts hold of runs that were erased or have expired. Incidents keep their counts. */
export async function forgetRuns(tx: Sql, runPks: number[]): Promise<void> {
  await leaveIncidents(tx, runPks, "erased");
  await deleteMemberships(tx, runPks);
  await forgetDeliveries(tx, runPks);
  await forgetVerdictMessages(tx, runPks);
}

export const NOTICE_RULES = [
  "agent-quiet",
  "canary-live",
  "canary-overdue",
  "canary-replay",
  "capture-gap",
  "capture-stalled",
  "judging-stalled",
  "kafka-stalled",
  "rules-outdated",
  "table-unwatched",
] as const;

/** An alert about the monitor or the canary, not about a run. */
export interface Notice {
  /** One notice with this key is open at a time. */
  key: string;
  rule: string;
  message: string;
  /** The agent that it concerns, for routing and silences. */
  agent?: string;
  /** A console path. */
  link?: string;
}

export const NOTICE_PREFIX = "notice:";

/** Pages once. Raising a notice that is open only changes its text. */
export async function raiseNotice(tx: Sql, { settings, log }: AlertsContext, notice: Notice): Promise<void> {
  const { rule, agent = null, link = null } = notice;
  const key = NOTICE_PREFIX + storable(notice.key);
  const message = safeText(notice.message, 2000);
  await lockIncidentKeys(tx, [key]);
  const [open] = await openIncidents(tx, [key]);
  if (open) return rewordNotice(tx, open.id, message, link);
  const opened = await ensureIncidents(tx, [{ key, kind: "notice", agent, rule, severity: "error", message, link }]);
  await announce(tx, settings, opened, await activeSilences(tx));
  // Its text may quote an error that holds a row's values.
  const incidents = opened.map(({ id }) => id);
  log.warn({ rule, agent, incidents }, `notice ${rule} was opened. Its incident says why`);
  log.debug({ incidents }, message);
}

export async function clearNotice(tx: Sql, key: string): Promise<void> {
  const keys = [NOTICE_PREFIX + storable(key)];
  await lockIncidentKeys(tx, keys);
  const [open] = await openIncidents(tx, keys);
  if (open) await resolve(tx, [open.id], "cleared");
}
