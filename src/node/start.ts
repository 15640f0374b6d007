// Puts one node together from its settings, and hands each part what it uses.
import { type Logger, pino } from "pino";
import type { AlertsContext } from "../alerts/context.js";
import { recordVerdicts, settleRuns } from "../alerts/record.js";
import { startAlerts } from "../alerts/start.js";
import { startExpiringApprovals } from "../approvals/approvals.js";
import type { ApprovalsContext } from "../approvals/context.js";
import { awaitedCalls } from "../approvals/sql.js";
import { startAudit } from "../audit/start.js";
import { openLiveRules } from "../authoring/live-rules.js";
import type { CanaryContext } from "../canary/context.js";
import { startCanary } from "../canary/schedule/schedule.js";
import { startCapture } from "../capture/sources.js";
import { createIntake } from "../intake/intake.js";
import { createReceiver } from "../intake/receiver.js";
import { startLearning } from "../learning/start.js";
import { startNotingTools } from "../learning/tool-use.js";
import { PRODUCTION } from "../model/scope.js";
import { createRedactor } from "../redaction/redact.js";
import { startRetention } from "../retention/expire.js";
import { drawSpotChecks } from "../reviews/spot-checks.js";
import { reopenReviews } from "../reviews/sql.js";
import { startCountingRules } from "../runs/applied-rules.js";
import type { RunsContext } from "../runs/context.js";
import { knownTables, knownTools } from "../runs/known-tools.js";
import { startPipeline } from "../runs/pipeline.js";
import { startRollups } from "../runs/rollups/roll-up.js";
import { adoptRules } from "../runs/rules-in-force.js";
import { scopeOf } from "../runs/scopes.js";
import { namesInUse } from "../runs/sql/lists.js";
import { reopenPasses } from "../runs/sql/reopen.js";
import { checkExposure } from "../server/access/guard.js";
import type { AccessContext } from "../server/access/sessions.js";
import { lendToken } from "../server/access/tokens.js";
import { createApp } from "../server/app.js";
import { listen } from "../server/listen.js";
import type { NodeHealth } from "../server/routes/health.js";
import { listRoutes, type RouteParts } from "../server/routes.js";
import { openStore } from "../store/open.js";
import { withoutValues } from "./log.js";
import { createMetrics, type Metrics } from "./metrics.js";
import { Parts, storeProblems } from "./parts.js";
import { startSelfCheck } from "./self-check.js";
import { baseUrlOf, type Settings } from "./settings.js";
import { stateMetrics } from "./state-metrics.js";

/** A node as its owner sees it. No part is handed this. */
export interface RunningNode extends RouteParts {
  /** Where it listens. */
  url: string;
  /** Where it takes OTLP/gRPC, if it does. */
  grpcUrl?: string;
  settings: Settings;
  metrics: Metrics;
  /** Stops taking evidence, finishes the work in hand, and closes the store. */
  stop(): Promise<void>;
}

export async function startNode(
  settings: Settings,
  log: Logger = pino({ level: settings.logLevel }),
): Promise<RunningNode> {
  const parts = new Parts();
  try {
    const node = await startParts(settings, withoutValues(log), parts);
    parts.state = undefined;
    return node;
  } catch (error) {
    await parts.stop(withoutValues(log));
    throw error;
  }
}

async function startParts(settings: Settings, log: Logger, parts: Parts): Promise<RunningNode> {
  // These are known only once their parts have started, and earlier parts need to call them.
  let url = "";
  let wakePipeline = (): void => {};
  let wakeAlerts = (): void => {};
  let onSilence = (): void => {};
  const onEvidence = (): void => wakePipeline();
  const baseUrl = (): string => baseUrlOf(settings, url);

  const receivers = settings.alerts.receivers.map(({ name }) => name);
  const metrics = createMetrics(receivers);
  const redactor = createRedactor(settings.redact);
  const db = await openStore(settings);
  parts.add({ stop: () => db.close() });
  const access: AccessContext = { db, log, auth: settings.auth, publicUrl: settings.publicUrl, baseUrl };
  checkExposure(settings.host, access);

  metrics.expectAgents([...Object.keys(settings.alerts.quietAfter), ...(await namesInUse(db, PRODUCTION)).agents]);
  const rules = parts.add(
    await openLiveRules(settings.rules, log, async (set) => {
      await adoptRules(db, set);
      metrics.expectRules(set.summaries);
    }),
  );
  const sources = parts.add(
    await startCapture({
      settings: settings.sources,
      db,
      log,
      redactor,
      journalTables: () => rules.current.lookupTables,
      onChanges: onEvidence,
      onLostCommits: reopenPasses,
    }),
  );
  rules.checkAgainst({
    databases: () => sources.databases(),
    tools: () => knownTools(db),
    tables: () => knownTables(db),
  });
  const intake = createIntake({
    settings: settings.intake,
    db,
    redactor,
    scopeOf: (header) => scopeOf(db, header),
    onStored: onEvidence,
  });
  const alerts: AlertsContext = {
    db,
    log,
    settings: settings.alerts,
    baseUrl,
    publishesVerdicts: Boolean(settings.kafka?.verdictsTopic),
    countDelivery: metrics.countDelivery,
  };
  const learning = parts.add(startLearning({ db, log, settings: settings.checks, rules }));
  const appliedRules = parts.add(startCountingRules(db, log));
  const toolUse = parts.add(startNotingTools(db, log, redactor));
  const runs: RunsContext = {
    db,
    log,
    settings: settings.runs,
    rules,
    sources,
    addSuspicions: (...judged) => learning.inForce.judge(...judged),
    async withVerdicts(tx, events) {
      await reopenReviews(tx, events);
      await drawSpotChecks(tx, settings.spotChecks, events);
      await learning.noteVerdicts(tx, events);
      await recordVerdicts(tx, alerts, events);
    },
    afterVerdicts(events) {
      metrics.countVerdicts(events);
      appliedRules.count(events);
      toolUse.note(events);
      wakeAlerts();
    },
    withMerged: (tx, runPks) => settleRuns(tx, runPks, "revised"),
  };
  const canary: CanaryContext = {
    db,
    log,
    settings: settings.canary,
    sourceSettings: settings.sources,
    kafka: settings.kafka,
    sources,
    alerts,
    runs,
    url: () => url,
    lendToken: (role) => lendToken(settings.auth, `canary-${role}`, role),
  };
  const health: NodeHealth = {
    notReady: async () => [...parts.notReady(), ...(await storeProblems(db))],
    async metrics() {
      const gauges = await stateMetrics({ db, log, rules, sources, receivers });
      return {
        contentType: gauges.contentType,
        text: `${await metrics.registry.metrics()}\n${await gauges.metrics()}`,
      };
    },
  };
  const keys = { dataDir: settings.dataDir, audit: settings.audit };
  const { redact } = settings;
  const approvals: ApprovalsContext = {
    db,
    log,
    settings: settings.approvals,
    alerts,
    rules,
    redactor,
    redact,
    onState(agent, state) {
      metrics.countApproval(agent, state);
      wakeAlerts();
    },
    isStopping: () => parts.state === "stopping",
  };
  const served = {
    db,
    log,
    health,
    access,
    intake,
    receive: createReceiver(intake, log),
    runs,
    learning,
    toolUse,
    approvals,
    canary,
    rules,
    sources,
    redactor,
    redact,
    keys,
    alerts,
    onEvidence,
    onSilence: () => onSilence(),
  };

  parts.add(await startAudit(db, log, keys));
  parts.add(startExpiringApprovals(approvals));
  parts.add(startRollups(db, log));
  parts.add(startRetention(db, log, settings.audit.retention));
  // Alerts link to this address, so it is known before any verdict is reached.
  url = parts.add(await listen(createApp(listRoutes(served), access), settings.host, settings.port)).url;
  const grpc =
    settings.grpcPort === undefined
      ? undefined
      : parts.add(await (await import("../server/grpc.js")).listenForGrpc(served, settings.host, settings.grpcPort));
  const forKafka = { intake, log, registry: metrics.registry };
  const kafka =
    settings.kafka && parts.add(await (await import("../intake/kafka/start.js")).startKafka(forKafka, settings.kafka));
  ({ wake: wakeAlerts, onSilence } = parts.add(startAlerts(alerts, kafka?.publish)));
  parts.add(startSelfCheck({ alerts, sources, rules, kafka, onQueued: wakeAlerts }));
  wakePipeline = parts.add(startPipeline({ ...runs, awaitedCalls: (traceIds) => awaitedCalls(db, traceIds) })).wake;
  parts.add(await startCanary(canary));
  return { ...served, url, grpcUrl: grpc?.url, settings, metrics, stop: () => parts.stop(log) };
}
