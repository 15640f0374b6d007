// Counts failed runs into incidents, and takes them out again.

import { hash } from "node:crypto";
import { groupBy } from "../lib/group.js";
import { canonicalJson } from "../lib/json.js";
import { isSuspicion } from "../model/suspect.js";
import type { VerdictEvent } from "../model/verdict.js";
import { type Finding, failsRun, type Severity, TOO_LARGE_RULE } from "../model/verdict.js";
import { type Sql, storable } from "../store/db.js";
import { announce, deliveryOf, resolve } from "./announce.js";
import type { AlertsContext } from "./context.js";
import { namesOf, pageOf } from "./page.js";
import { receives, silencedUntil } from "./routing.js";
import type { Cause, Silence } from "./schemas.js";
import type { AlertSettings, Receiver } from "./settings.js";
import { type NewDelivery, queueDeliveries } from "./sql/deliveries.js";
import { addMemberships, type Membership, membershipsOf, settleMemberships } from "./sql/incident-runs.js";
import {
  ensureIncidents,
  lockIncidentKeys,
  type NewIncident,
  openIncidents,
  resolutionOf,
  type TrackedIncident,
} from "./sql/incidents.js";
import { activeSilences } from "./sql/silences.js";

/** The findings of one run that belong to one incident. */
interface Failure {
  event: VerdictEvent;
  group: NewIncident;
  findings: Finding[];
  cells: string[];
}

/** The failures of one run, each with its incident. */
type FailedRun = { event: VerdictEvent; parts: { findings: Finding[]; incident: TrackedIncident }[] };

const digest = (value: unknown): string => hash("sha256", canonicalJson(value), "base64url").slice(0, 20);

/** A suspect opens an incident only where a receiver asks to be paged for it, and the run has not failed as well. */
function pagingFindings({ agent, verdict: { verdict, findings } }: VerdictEvent, receivers: Receiver[]): Finding[] {
  if (verdict === "fail") return findings.filter(failsRun);
  return findings.flatMap((finding): Finding[] => {
    if (finding.rule === TOO_LARGE_RULE) return [{ ...finding, severity: "error" }];
    const isWanted = isSuspicion(finding) && receivers.some((receiver) => receives(receiver, { agent, ...finding }));
    return isWanted ? [finding] : [];
  });
}

/** A rule that was made critical has other receivers, so it starts an incident of its own. */
const keyOf = (agent: string, rule: string, severity: Severity): string => `runs:${digest([agent, rule, severity])}`;

function failuresOf(event: VerdictEvent, receivers: Receiver[]): Failure[] {
  const failures = new Map<string, Failure>();
  for (const finding of pagingFindings(event, receivers)) {
    const { rule, severity } = finding;
    const key = keyOf(event.agent, rule, severity);
    const group: NewIncident = { key, kind: "runs", agent: storable(event.agent), rule: storable(rule), severity };
    const failure = failures.get(key) ?? { event, group, findings: [], cells: [] };
    failure.findings.push(finding);
    failure.cells.push(digest([finding.kind, finding.table, finding.key, finding.column]));
    failures.set(key, failure);
  }
  return [...failures.values()];
}

/** Whether an incident's finding, which this verdict lacks, is known to be gone. With evidence missing, it may be unseen. */
function isGone({ agent, verdict: { verdict, reasons } }: VerdictEvent, { key }: Membership): boolean {
  if (verdict === "pending") return false;
  return (verdict !== "inconclusive" && reasons.length === 0) || key === keyOf(agent, TOO_LARGE_RULE, "error");
}

/** Whether a failure names a wrong cell that nobody has been told of. */
function isNews({ event, group, cells }: Failure, memberships: Membership[]): boolean {
  const told = memberships.filter(({ key, resolution }) => key === group.key && resolution !== "revised");
  const known = new Set(told.flatMap((membership) => membership.cells));
  return !event.rejudged && cells.some((cell) => !known.has(cell));
}

export async function countIntoIncidents(tx: Sql, alerts: AlertsContext, events: VerdictEvent[]): Promise<void> {
  const runs = events.map((event) => ({ event, failures: failuresOf(event, alerts.settings.receivers) }));
  const revised = events.filter(({ revision, previous }) => revision > 1 || previous !== "pending");
  const before = await membershipsOf(
    tx,
    revised.map(({ runPk }) => runPk),
  );
  const keys = [
    ...runs.flatMap(({ event, failures }) => (event.rejudged ? [] : failures.map(({ group }) => group.key))),
    ...before.map(({ key }) => key),
  ];
  if (keys.length === 0) return;
  await lockIncidentKeys(tx, keys);

  // Read again, as a review may have settled a run while this waited for the locks.
  const byRun = new Map<number, Membership[]>();
  for (const membership of await membershipsOf(
    tx,
    before.map(({ runPk }) => runPk),
  )) {
    byRun.set(membership.runPk, [...(byRun.get(membership.runPk) ?? []), membership]);
  }
  const joining: Failure[] = [];
  const leaving: Membership[] = [];
  for (const { event, failures } of runs) {
    const memberships = byRun.get(event.runPk) ?? [];
    joining.push(...failures.filter((failure) => isNews(failure, memberships)));
    const lacking = memberships.filter(({ key }) => !failures.some(({ group }) => group.key === key));
    leaving.push(...lacking.filter((membership) => isGone(event, membership)));
  }
  // Joining first keeps an incident open when one run leaves it as another comes.
  await join(tx, alerts, joining);
  await leave(tx, leaving, "revised");
}

/** Puts runs back into the incidents that a review took them out of. Where that one has ended, a new one pages. */
export async function rejoinIncidents(tx: Sql, { settings }: AlertsContext, events: VerdictEvent[]): Promise<void> {
  const failures = events.flatMap((event) => failuresOf(event, settings.receivers));
  if (failures.length === 0) return;
  await lockIncidentKeys(
    tx,
    failures.map(({ group }) => group.key),
  );
  const memberships = await membershipsOf(
    tx,
    events.map(({ runPk }) => runPk),
  );
  const byRun = groupBy(memberships, ({ runPk, key }) => `${runPk} ${key}`);
  const reviewed = failures.filter(({ event, group }) => {
    const resolutions = byRun.get(`${event.runPk} ${group.key}`)?.map(({ resolution }) => resolution) ?? [];
    return resolutions.includes("reviewed") && !resolutions.includes(null);
  });
  if (reviewed.length > 0) await enter(tx, settings, reviewed, await activeSilences(tx));
}

/** Adds runs to their incidents, announces those, and gives them. */
async function enter(
  tx: Sql,
  settings: AlertSettings,
  failures: Failure[],
  silences: Silence[],
): Promise<TrackedIncident[]> {
  const opened = await ensureIncidents(
    tx,
    failures.map(({ group }) => group),
  );
  const ids = new Map(opened.map(({ key, id }) => [key, id]));
  await addMemberships(
    tx,
    failures.map(({ event, group, findings, cells }) => ({
      incidentId: ids.get(group.key) as number,
      runPk: event.runPk,
      runId: storable(event.runId),
      cells,
      page: JSON.stringify(pageOf(event, findings)),
    })),
  );
  const incidents = await openIncidents(tx, [...ids.keys()]);
  await announce(tx, settings, incidents, silences);
  return incidents;
}

async function join(tx: Sql, { settings, log }: AlertsContext, failures: Failure[]): Promise<void> {
  if (failures.length === 0) return;
  const silences = await activeSilences(tx);
  const runs = failedRuns(failures, await enter(tx, settings, failures, silences));
  const perRun = settings.receivers.filter((receiver) => receiver.type === "webhook" && receiver.perRun);
  await queueDeliveries(
    tx,
    perRun.flatMap((receiver) => runs.flatMap((run) => runMessage(receiver, run, silences))),
  );
  for (const { event, parts } of runs) {
    const run = pageOf(
      event,
      parts.flatMap(({ findings }) => findings),
    );
    const ids = parts.map(({ incident }) => incident.id);
    const what = event.verdict.verdict === "fail" ? "run failed" : "run needs a review";
    log.warn({ run: log.isLevelEnabled("debug") ? run : namesOf(run), incidents: ids }, what);
  }
}

function failedRuns(failures: Failure[], incidents: TrackedIncident[]): FailedRun[] {
  const byKey = new Map(incidents.map((incident) => [incident.key, incident]));
  const runs = new Map<VerdictEvent, FailedRun>();
  for (const { event, group, findings } of failures) {
    const run = runs.get(event) ?? { event, parts: [] };
    run.parts.push({ findings, incident: byKey.get(group.key) as TrackedIncident });
    runs.set(event, run);
  }
  return [...runs.values()];
}

/** One message with all the findings of a run that are this receiver's, under the incident of the first. */
function runMessage(receiver: Receiver, { event, parts }: FailedRun, silences: Silence[]): NewDelivery[] {
  const heard = parts.filter(
    ({ incident }) =>
      incident.severity !== "warning" && receives(receiver, incident) && !silencedUntil(silences, incident),
  );
  if (!heard[0]) return [];
  const page = JSON.stringify(
    pageOf(
      event,
      heard.flatMap(({ findings }) => findings),
    ),
  );
  return [{ ...deliveryOf(heard[0].incident, receiver.name, "run.failed"), runPk: event.runPk, page }];
}

async function leave(tx: Sql, memberships: Membership[], cause: Cause): Promise<void> {
  const open = memberships.filter((membership) => membership.resolution === null);
  if (open.length === 0) return;
  await settleMemberships(tx, open, resolutionOf(cause));
  await resolve(
    tx,
    open.map(({ incidentId }) => incidentId),
    cause,
  );
}

/** Takes runs out of every incident that they are in. */
export async function leaveIncidents(tx: Sql, runPks: number[], cause: Cause): Promise<void> {
  const memberships = await membershipsOf(tx, runPks);
  if (memberships.length === 0) return;
  await lockIncidentKeys(
    tx,
    memberships.map(({ key }) => key),
  );
  await leave(tx, memberships, cause);
}
