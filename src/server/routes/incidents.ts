import { z } from "zod";
import { announceAgain } from "../../alerts/announce.js";
import type { AlertsContext } from "../../alerts/context.js";
import { silencedUntil } from "../../alerts/routing.js";
import {
  Delivery,
  Incident,
  IncidentOutcome,
  IncidentRun,
  IncidentView,
  ReceiverHealth,
} from "../../alerts/schemas.js";
import { healthOf, undeliveredOf } from "../../alerts/sql/failed-deliveries.js";
import {
  findIncident,
  listDeliveries,
  listIncidentRuns,
  listIncidents,
  listOutcomes,
} from "../../alerts/sql/incident-lists.js";
import { examplesOf } from "../../alerts/sql/incident-runs.js";
import { activeSilences } from "../../alerts/sql/silences.js";
import { HttpError } from "../../lib/errors.js";
import { groupBy } from "../../lib/group.js";
import { type Sql, storable } from "../../store/db.js";
import { IdPageQuery, idOf, pageOf, readPage } from "../paging.js";
import { type Route, route } from "../route.js";

const Name = z.string().transform(storable).optional();

async function incidentAt(sql: Sql, params: Record<string, string>): Promise<Incident> {
  const incident = await findIncident(sql, idOf(params.id, "incident"));
  if (!incident) throw new HttpError(404, "no such incident");
  return incident;
}

async function viewsOf(sql: Sql, incidents: Incident[]): Promise<IncidentView[]> {
  const silences = await activeSilences(sql);
  const ids = incidents.map(({ id }) => id);
  const examples = await examplesOf(sql, ids);
  const undelivered = groupBy(await undeliveredOf(sql, ids), ({ incidentId }) => incidentId);
  return incidents.map((incident) => ({
    ...incident,
    silencedUntil: incident.state === "open" ? silencedUntil(silences, incident) : null,
    example: JSON.parse(examples.get(incident.id)?.page ?? "null"),
    undelivered: (undelivered.get(incident.id) ?? []).map(({ incidentId: _, ...failure }) => failure),
  }));
}

export const incidentRoutes = ({ db, settings }: AlertsContext): Route[] => [
  route({
    method: "get",
    path: "/api/v1/receivers",
    summary: "The receivers of alerts, and whether messages reach them",
    role: "viewer",
    reply: z.object({ items: z.array(ReceiverHealth) }),
    handle: async () => ({ items: await healthOf(db, settings.receivers) }),
  }),
  route({
    method: "get",
    path: "/api/v1/incidents",
    summary: "Incidents, newest first",
    role: "viewer",
    query: IdPageQuery.extend({
      state: Incident.shape.state.optional(),
      agent: Name,
      rule: Name,
      run: Name.describe("Only those that this run is or was in"),
      undelivered: z.stringbool().optional().describe("Only those with a message that has not reached a receiver"),
    }),
    reply: pageOf(IncidentView),
    async handle({ query }) {
      const { items, next } = await readPage(query, (page) => listIncidents(db, page));
      return { items: await viewsOf(db, items), next };
    },
  }),
  route({
    method: "get",
    path: "/api/v1/incidents/:id",
    summary: "One incident",
    role: "viewer",
    reply: IncidentView,
    async handle({ params }) {
      const [view] = await viewsOf(db, [await incidentAt(db, params)]);
      return view as IncidentView;
    },
  }),
  route({
    method: "get",
    path: "/api/v1/incidents/:id/runs",
    summary: "An incident's runs, newest first",
    role: "viewer",
    query: IdPageQuery.extend({ state: z.enum(["open", "settled"]).optional() }),
    reply: pageOf(IncidentRun),
    async handle({ params, query }) {
      const { id } = await incidentAt(db, params);
      return readPage(query, (page) => listIncidentRuns(db, id, page));
    },
  }),
  route({
    method: "get",
    path: "/api/v1/incidents/:id/outcomes",
    summary: "How an incident's runs left it, and who reviewed them",
    role: "viewer",
    reply: z.object({ items: z.array(IncidentOutcome) }),
    handle: async ({ params }) => ({ items: await listOutcomes(db, (await incidentAt(db, params)).id) }),
  }),
  route({
    method: "get",
    path: "/api/v1/incidents/:id/deliveries",
    summary: "The messages about an incident, newest first, and how each fared",
    role: "viewer",
    query: IdPageQuery,
    reply: pageOf(Delivery),
    async handle({ params, query }) {
      const { id } = await incidentAt(db, params);
      return readPage(query, (page) => listDeliveries(db, id, page));
    },
  }),
  route({
    method: "post",
    path: "/api/v1/incidents/:id/resend",
    summary: "Tell a receiver how an incident stands, after a message about it was given up on",
    role: "reviewer",
    body: z.strictObject({ receiver: z.string() }),
    reply: z.object({}),
    async handle({ params, body }) {
      const { id } = await incidentAt(db, params);
      const receiver = settings.receivers.find(({ name }) => name === body.receiver);
      if (!receiver) throw new HttpError(404, "no such receiver is in the settings");
      if (!(await undeliveredOf(db, [id])).some((failure) => failure.receiver === receiver.name && failure.givenUp)) {
        throw new HttpError(409, "no message to that receiver stands given up on");
      }
      const queued = await db.transaction((tx) => announceAgain(tx, id, receiver));
      if (!queued) throw new HttpError(409, "the incident is silenced. It pages again when the silence ends");
      return {};
    },
  }),
];
