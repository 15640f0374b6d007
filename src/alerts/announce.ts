// Decides who hears of an incident, and when. The caller of anything that takes `tx` holds the incidents' keys.

import type { Sql } from "../store/db.js";
import type { AlertsContext } from "./context.js";
import { receives, silencedUntil } from "./routing.js";
import { Incident, type MessageType, type Resolution, type Silence } from "./schemas.js";
import type { AlertSettings } from "./settings.js";
import { type NewDelivery, queueDeliveries } from "./sql/deliveries.js";
import { examplesOf } from "./sql/incident-runs.js";
import {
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
  counted: boolean;
  repeated: boolean;
}

export function deliveryOf(incident: Incident, receiver: string, type: MessageType): NewDelivery {
  return { receiver, type, incidentId: incident.id, incident: JSON.stringify(Incident.parse(incident)) };
}

function planFor(incident: TrackedIncident, settings: AlertSettings, silences: Silence[]): Plan {
  const audible = silencedUntil(silences, incident) === null;
  const grown = incident.runCount > incident.announcedRunCount;
  const updating = audible && grown && incident.sinceAnnouncedMs >= settings.updateEvery;
  const repeating = incident.sinceRepeatedMs >= settings.resendEvery;
  const messages = settings.receivers.flatMap((receiver): Plan["messages"] => {
    const message = (type: MessageType): Plan["messages"] => [{ receiver: receiver.name, type }];
    if (!incident.paged.includes(receiver.name)) {
      return audible && receives(receiver, incident) ? message("incident.opened") : [];
    }
    if (updating) return message("incident.updated");
    // Also under a silence: Alertmanager would take the lack of repeats for a recovery.
    return repeating && receiver.type === "alertmanager" ? message("incident.repeated") : [];
  });
  const first = incident.paged.length === 0;
  return { incident, messages, counted: first || updating, repeated: first || repeating };
}

function plansFor(incidents: TrackedIncident[], settings: AlertSettings, silences: Silence[]): Plan[] {
  return incidents
    .map((incident) => planFor(incident, settings, silences))
    .filter(({ messages }) => messages.length > 0);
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
  await markAnnounced(
    tx,
    plans.map(({ incident, messages, counted, repeated }) => ({
      id: incident.id,
      paged: [...new Set([...incident.paged, ...messages.map(({ receiver }) => receiver)])],
      counted,
      repeated,
    })),
  );
}

/** Resolves the incidents that have no open run left, and tells those who were paged. */
export async function resolve(tx: Sql, ids: number[], resolution: Resolution): Promise<void> {
  const resolved = await resolveIncidents(tx, ids, resolution);
  await queueDeliveries(
    tx,
    resolved.flatMap((incident) => incident.paged.map((name) => deliveryOf(incident, name, "incident.resolved"))),
  );
}

/** Queues what time has made due: held-back updates, repeats, pages after a silence. True if there were any. */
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
