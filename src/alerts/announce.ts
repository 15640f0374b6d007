// Decides who hears of an incident, and when. The caller of anything that takes `tx` holds the incidents' keys.

import type { Sql } from "../store/db.js";
import type { AlertsContext } from "./context.js";
import { keepsAlerts, receives, silencedUntil } from "./routing.js";
import { type Cause, Incident, type MessageType, type Silence } from "./schemas.js";
import type { AlertSettings, Receiver } from "./settings.js";
import { lastDelivered, type NewDelivery, queueDeliveries, withholdPages } from "./sql/deliveries.js";
import { examplesOf } from "./sql/incident-runs.js";
import {
  type Announcement,
  lockIncident,
  lockIncidentKeys,
  markAnnounced,
  openIncidents,
  resolveIncidents,
  type TrackedIncident,
} from "./sql/incidents.js";
import { activeSilences } from "./sql/silences.js";

const SWEEP_BATCH = 100;

interface Plan {
  incident: TrackedIncident;
  messages: { receiver: string; type: MessageType }[];
  silenced: boolean;
  counted: boolean;
  repeated: boolean;
}

export function deliveryOf(incident: Incident, receiver: string, type: MessageType): NewDelivery {
  return { receiver, type, incidentId: incident.id, incident: JSON.stringify(Incident.parse(incident)) };
}

function planFor(incident: TrackedIncident, settings: AlertSettings, silences: Silence[]): Plan {
  const silenced = silencedUntil(silences, incident) !== null;
  const resuming = incident.silenced && !silenced;
  const grown = incident.runCount > incident.announcedRunCount;
  const updating = !silenced && grown && incident.sinceAnnouncedMs >= settings.updateEvery;
  const repeating = !silenced && incident.sinceRepeatedMs >= settings.resendEvery;

  function typeFor(receiver: Receiver): MessageType | false {
    if (!incident.paged.includes(receiver.name)) return !silenced && receives(receiver, incident) && "incident.opened";
    if (silenced) return !incident.silenced && keepsAlerts(receiver) && "incident.silenced";
    if (resuming) return "incident.resumed";
    if (updating) return "incident.updated";
    return repeating && receiver.type === "alertmanager" && "incident.repeated";
  }

  const messages = settings.receivers.flatMap((receiver) => {
    const type = typeFor(receiver);
    return type ? [{ receiver: receiver.name, type }] : [];
  });
  const afresh = incident.paged.length === 0 || resuming;
  return { incident, messages, silenced, counted: afresh || updating, repeated: afresh || repeating };
}

function plansFor(incidents: TrackedIncident[], settings: AlertSettings, silences: Silence[]): Plan[] {
  return incidents
    .map((incident) => planFor(incident, settings, silences))
    .filter(({ incident, messages, silenced }) => messages.length > 0 || silenced !== incident.silenced);
}

/** Queues whatever is due for these open incidents. */
export async function announce(
  tx: Sql,
  settings: AlertSettings,
  incidents: TrackedIncident[],
  silences: Silence[],
): Promise<void> {
  const plans = plansFor(incidents, settings, silences);
  if (plans.length === 0) return;
  const examples = await examplesOf(
    tx,
    plans.map(({ incident }) => incident.id),
  );
  await queueDeliveries(
    tx,
    plans.flatMap(({ incident, messages }) =>
      messages.map(({ receiver, type }) => ({ ...deliveryOf(incident, receiver, type), ...examples.get(incident.id) })),
    ),
  );
  const announcements = plans.map(({ incident, messages, ...heard }) => ({
    id: incident.id,
    paged: [...new Set([...incident.paged, ...messages.map(({ receiver }) => receiver)])],
    ...heard,
  }));
  await markAnnounced(tx, announcements);
  await fallSilent(
    tx,
    settings,
    announcements.filter(({ silenced, paged }) => silenced && paged.length > 0),
  );
}

/** Withholds the pages that wait. A receiver whose first page is among them has not heard of the incident. */
async function fallSilent(tx: Sql, { receivers }: AlertSettings, announcements: Announcement[]): Promise<void> {
  if (announcements.length === 0) return;
  const withheld = await withholdPages(
    tx,
    announcements.map(({ id }) => id),
  );
  // A try that timed out may have opened an alert, which must still be resolved.
  const keeping = receivers.filter(keepsAlerts).map(({ name }) => name);
  const unheard = withheld.filter(({ type, receiver }) => type === "incident.opened" && !keeping.includes(receiver));
  await markAnnounced(
    tx,
    announcements.map((announcement) => ({
      ...announcement,
      paged: announcement.paged.filter(
        (name) => !unheard.some(({ incidentId, receiver }) => incidentId === announcement.id && receiver === name),
      ),
    })),
  );
}

/** Resolves the incidents that have no open run left, and tells those who were paged. */
export async function resolve(tx: Sql, ids: number[], cause: Cause): Promise<void> {
  const resolved = await resolveIncidents(tx, ids, cause);
  await queueDeliveries(
    tx,
    resolved.flatMap((incident) => incident.paged.map((name) => deliveryOf(incident, name, "incident.resolved"))),
  );
}

/**
 * Tells a receiver, whose message was given up on, how an incident stands now. False where there is nothing to tell,
 * as a silence holds it back.
 */
export async function announceAgain(tx: Sql, id: number, receiver: Receiver): Promise<boolean> {
  const incident = await lockIncident(tx, id);
  const page =
    (await lastDelivered(tx, id, receiver.name)) === "incident.silenced" ? "incident.resumed" : "incident.opened";
  if (incident.state === "open" && incident.silenced && !keepsAlerts(receiver)) return false;
  const type = incident.state === "resolved" ? "incident.resolved" : incident.silenced ? "incident.silenced" : page;
  const examples = await examplesOf(tx, [id]);
  await queueDeliveries(tx, [{ ...deliveryOf(incident, receiver.name, type), ...examples.get(id) }]);
  return true;
}

/** Queues what time and silences have made due. True if there was anything. */
export async function announceDue({ db, settings }: AlertsContext): Promise<boolean> {
  const open = await openIncidents(db);
  if (open.length === 0) return false;
  const due = plansFor(open, settings, await activeSilences(db));
  const keys = due.slice(0, SWEEP_BATCH).map(({ incident }) => incident.key);
  if (keys.length === 0) return false;
  await db.transaction(async (tx) => {
    await lockIncidentKeys(tx, keys);
    await announce(tx, settings, await openIncidents(tx, keys), await activeSilences(tx));
  });
  return true;
}
