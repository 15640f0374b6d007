// What the rest of the monitor tells alerts. Each function works in its caller's transaction.
import { PRODUCTION, type Scope } from "../model/scope.js";
import type { Outcome, Verdict } from "../model/verdict.js";
import type { Monitor } from "../service/monitor.js";
import { type Sql, storable } from "../store/db.js";
import { forgetDeliveries } from "../store/deliveries.js";
import { deleteMemberships } from "../store/incident-runs.js";
import { ensureIncidents, lockIncidentKeys, openIncidents, rewordNotice } from "../store/incidents.js";
import { activeSilences } from "../store/silences.js";
import { forgetVerdictMessages, queueVerdictMessages } from "../store/verdict-outbox.js";
import { announce, resolve } from "./announce.js";
import { countIntoIncidents, leaveIncidents } from "./failures.js";
import { safeText } from "./page.js";
import { verdictMessage } from "./publish.js";

/** A new revision of a run's verdict. */
export interface VerdictEvent {
  runPk: number;
  runId: string;
  scope: Scope;
  agent: string;
  agentVersion?: string;
  traceIds: string[];
  revision: number;
  previous: Outcome;
  verdict: Verdict;
  /** History was judged again, with no new evidence. That may clear an incident, and never pages. */
  rejudged: boolean;
}

/** Counts verdicts into incidents and queues their alerts, in the transaction that stores the verdicts. */
export async function recordVerdicts(tx: Sql, monitor: Monitor, events: VerdictEvent[]): Promise<void> {
  const production = events.filter(({ scope }) => scope === PRODUCTION);
  if (monitor.settings.kafka?.verdictsTopic) {
    await queueVerdictMessages(
      tx,
      production.map((event) => verdictMessage(monitor, event)),
    );
  }
  await countIntoIncidents(tx, monitor, production);
}

/** Takes runs out of their incidents: they were reviewed, or turned out to be part of another run (`revised`). */
export async function settleRuns(
  tx: Sql,
  _monitor: Monitor,
  runPks: number[],
  resolution: "reviewed" | "revised" = "reviewed",
): Promise<void> {
  await leaveIncidents(tx, runPks, resolution);
}

/** Removes all that alerts hold of runs that were erased or have expired. Incidents keep their counts. */
export async function forgetRuns(tx: Sql, runPks: number[]): Promise<void> {
  await leaveIncidents(tx, runPks, "erased");
  await deleteMemberships(tx, runPks);
  await forgetDeliveries(tx, runPks);
  await forgetVerdictMessages(tx, runPks);
}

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
export async function raiseNotice(tx: Sql, { settings, log }: Monitor, notice: Notice): Promise<void> {
  const { rule, agent = null, link = null } = notice;
  const key = NOTICE_PREFIX + storable(notice.key);
  const message = safeText(notice.message, 2000);
  await lockIncidentKeys(tx, [key]);
  const [open] = await openIncidents(tx, [key]);
  if (open) return rewordNotice(tx, open.id, message, link);
  const opened = await ensureIncidents(tx, [{ key, kind: "notice", agent, rule, severity: "error", message, link }]);
  await announce(tx, settings.alerts, opened, await activeSilences(tx));
  log.warn({ rule, incidents: opened.map(({ id }) => id) }, message);
}

export async function clearNotice(tx: Sql, _monitor: Monitor, key: string): Promise<void> {
  const keys = [NOTICE_PREFIX + storable(key)];
  await lockIncidentKeys(tx, keys);
  const [open] = await openIncidents(tx, keys);
  if (open) await resolve(tx, [open.id], "cleared");
}
