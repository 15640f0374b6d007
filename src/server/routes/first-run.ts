import type { AlertsContext } from "../../alerts/context.js";
import { takesIncidents } from "../../alerts/routing.js";
import { healthOf } from "../../alerts/sql/failed-deliveries.js";
import type { LiveRules } from "../../authoring/live-rules.js";
import type { Sources } from "../../capture/sources.js";
import { readRecentRuns } from "../../runs/recent.js";
import { LATE_MS, readPipelineStatus, stallOf } from "../../runs/status.js";
import { FirstRun, firstRunOf } from "../first-run.js";
import { type Route, route } from "../route.js";

export const firstRunRoutes = (
  { db, settings, baseUrl }: AlertsContext,
  sources: Pick<Sources, "health">,
  rules: LiveRules,
): Route[] => [
  route({
    method: "get",
    path: "/api/v1/first-run",
    summary: "Which of spans, capture, markers, rules and receivers work so far, and the next step",
    role: "viewer",
    reply: FirstRun,
    async handle() {
      const [recent, pipeline, health, receivers] = await Promise.all([
        readRecentRuns(db),
        readPipelineStatus(db),
        sources.health(),
        healthOf(db, settings.receivers.filter(takesIncidents)),
      ]);
      return firstRunOf({
        url: baseUrl(),
        embeddedStore: db.embedded,
        recent,
        stall: stallOf(pipeline, LATE_MS),
        sources: health.filter(({ canary }) => !canary),
        rules,
        receivers,
      });
    },
  }),
];
