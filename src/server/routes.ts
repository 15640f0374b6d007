// Every route, and what each group of them is handed.

import type { Logger } from "pino";
import { z } from "zod";
import type { AlertsContext } from "../alerts/context.js";
import type { ApprovalsContext } from "../approvals/context.js";
import type { KeySettings } from "../audit/keys.js";
import type { LiveRules } from "../authoring/live-rules.js";
import type { CanaryContext } from "../canary/context.js";
import type { Sources } from "../capture/sources.js";
import type { Intake } from "../intake/intake.js";
import type { Receiver } from "../intake/receiver.js";
import type { Learning } from "../learning/start.js";
import type { ToolUse } from "../learning/tool-use.js";
import type { Redactor } from "../redaction/redact.js";
import type { RedactSettings } from "../redaction/settings.js";
import type { RunsContext } from "../runs/context.js";
import type { Db } from "../store/db.js";
import type { AccessContext } from "./access/sessions.js";
import { openApiOf } from "./openapi.js";
import { type Route, route } from "./route.js";
import { approvalRoutes } from "./routes/approvals.js";
import { auditRoutes } from "./routes/audit.js";
import { canaryRoutes } from "./routes/canary.js";
import { canaryCaseRoutes } from "./routes/canary-cases.js";
import { catalogRoutes } from "./routes/catalog.js";
import { checkRoutes } from "./routes/checks.js";
import { firstRunRoutes } from "./routes/first-run.js";
import { gateRoutes } from "./routes/gate.js";
import { healthRoutes, type NodeHealth } from "./routes/health.js";
import { incidentRoutes } from "./routes/incidents.js";
import { judgingRoutes } from "./routes/judging.js";
import { otlpRoutes } from "./routes/otlp.js";
import { overviewRoutes } from "./routes/overview.js";
import { pipelineRoutes } from "./routes/pipeline.js";
import { reviewRoutes } from "./routes/reviews.js";
import { rowRoutes } from "./routes/rows.js";
import { ruleRoutes } from "./routes/rules.js";
import { runRoutes } from "./routes/runs.js";
import { sessionRoutes } from "./routes/session.js";
import { silenceRoutes } from "./routes/silences.js";
import { snapshotRoutes } from "./routes/snapshots.js";
import { sourceRoutes } from "./routes/sources.js";
import { testCaseRoutes } from "./routes/test-cases.js";
import { tokenRoutes } from "./routes/tokens.js";
import { toolRoutes } from "./routes/tools.js";
import { workbenchRoutes } from "./routes/workbench.js";

export interface RouteParts {
  db: Db;
  log: Logger;
  health: NodeHealth;
  access: AccessContext;
  intake: Intake;
  receive: Receiver;
  runs: RunsContext;
  learning: Learning;
  toolUse: ToolUse;
  alerts: AlertsContext;
  approvals: ApprovalsContext;
  canary: CanaryContext;
  rules: LiveRules;
  sources: Sources;
  redactor: Redactor;
  redact: RedactSettings;
  keys: KeySettings;
  /** Says that new evidence is in the store. */
  onEvidence(): void;
  /** Says that a silence has begun or ended. */
  onSilence(): void;
}

export function listRoutes(parts: RouteParts): Route[] {
  const { db, intake, runs, learning, redactor } = parts;
  const storedRuns: RunsContext = { ...runs, addSuspicions: (_, ...judged) => learning.inForce.judgeAgain(...judged) };
  let description: object | undefined;
  const routes: Route[] = [
    ...healthRoutes(parts.health),
    ...otlpRoutes(parts.receive),
    ...snapshotRoutes(db, intake, redactor, parts.onEvidence),
    ...judgingRoutes(runs, storedRuns, intake, redactor),
    ...gateRoutes(runs),
    ...approvalRoutes(parts.approvals, parts.access.auth),
    ...pipelineRoutes(runs),
    ...runRoutes(db, runs),
    ...rowRoutes({ db, sources: parts.sources, redactor }),
    ...overviewRoutes(db),
    ...sourceRoutes(parts.sources),
    ...firstRunRoutes(parts.alerts, parts.sources, parts.rules),
    ...ruleRoutes(db, parts.rules),
    ...testCaseRoutes(db),
    ...workbenchRoutes(storedRuns, parts.rules),
    ...checkRoutes(learning),
    ...toolRoutes(db, parts.rules, parts.toolUse),
    ...catalogRoutes(parts.rules),
    ...reviewRoutes(db, runs, { alerts: parts.alerts, relearn: learning.noteVerdicts }),
    ...incidentRoutes(parts.alerts),
    ...silenceRoutes(parts.alerts, parts.rules, parts.onSilence),
    ...auditRoutes(db, parts.keys, parts.redact),
    ...canaryRoutes(db, parts.canary),
    ...canaryCaseRoutes(parts.canary),
    ...sessionRoutes(parts.access),
    ...tokenRoutes(parts.access),
    route({
      method: "get",
      path: "/openapi.json",
      summary: "This API, as OpenAPI 3.1",
      role: "public",
      reply: z.unknown(),
      handle: async () => (description ??= openApiOf(routes)),
    }),
  ];
  return routes;
}
