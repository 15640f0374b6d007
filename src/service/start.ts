// Wires the parts of one node together.
import { setTimeout as sleep } from "node:timers/promises";
import { type Logger, pino } from "pino";
import { startAlerts } from "../alerts/start.js";
import { createRedactor } from "../audit/redact.js";
import { startAudit } from "../audit/start.js";
import { startCanary } from "../canary/start.js";
import { startCapture } from "../capture/sources.js";
import { messageOf } from "../model/errors.js";
import { openRuleBook } from "../rules/rule-book.js";
import { adoptRules } from "../runs/rules-in-force.js";
import { scopeOf } from "../runs/scopes.js";
import { startRuns } from "../runs/start.js";
import { createApp } from "../server/app.js";
import type { Settings } from "../settings/schema.js";
import type { Db } from "../store/db.js";
import { openStore } from "../store/open.js";
import { insertSpans } from "../store/spans.js";
import { listen } from "./listen.js";
import { createMetrics } from "./metrics.js";
import type { Monitor, Part } from "./monitor.js";

const STORE_CHECK_MS = 3000;

export interface Service {
  monitor: Monitor;
  /** Stops taking evidence, finishes the work in hand, and closes the store. */
  stop(): Promise<void>;
}

/** The parts that are running. They stop in the reverse of the order in which they started. */
class Parts {
  state: "starting" | "stopping" | undefined = "starting";
  private readonly running: Part[] = [];

  add<T extends Part>(part: T): T {
    this.running.push(part);
    return part;
  }

  notReady(): string[] {
    return this.state ? [`the node is ${this.state}`] : this.running.flatMap((part) => part.notReady?.() ?? []);
  }

  async stop(log: Logger): Promise<void> {
    this.state = "stopping";
    for (const part of this.running.splice(0).reverse()) {
      await part.stop().catch((err) => log.error({ err }, "a part did not stop cleanly"));
    }
  }
}

export async function startService(
  settings: Settings,
  log: Logger = pino({ level: settings.logLevel }),
): Promise<Service> {
  const parts = new Parts();
  try {
    const monitor = await startParts(settings, log, parts);
    parts.state = undefined;
    return { monitor, stop: () => parts.stop(log) };
  } catch (error) {
    await parts.stop(log);
    throw error;
  }
}

async function startParts(settings: Settings, log: Logger, parts: Parts): Promise<Monitor> {
  let wakeRuns = (): void => {};
  let wakeAlerts = (): void => {};
  const redactor = createRedactor(settings);
  const db = await openStore(settings);
  parts.add({ stop: () => db.close() });
  const rules = parts.add(await openRuleBook(settings.rules, log, (set) => adoptRules(db, set)));
  const sources = parts.add(
    await startCapture({
      settings: settings.sources,
      db,
      log,
      redactor,
      journalTables: () => rules.current.lookupTables,
      onChanges: () => wakeRuns(),
    }),
  );
  const monitor: Monitor = {
    settings,
    log,
    db,
    rules,
    sources,
    redactor,
    metrics: createMetrics(),
    url: "",
    scopeOf: (header) => scopeOf(db, header),
    async ingest(scope, spans) {
      if (spans.length === 0) return;
      await insertSpans(
        db,
        scope,
        spans.map((span) => redactor.span(span)),
      );
      wakeRuns();
    },
    wake: () => wakeRuns(),
    notReady: async () => [...parts.notReady(), ...(await storeProblems(db))],
  };

  parts.add(await startAudit(monitor));
  // Alerts link to this address, so it is known before any verdict is reached.
  const server = parts.add(await listen(await createApp(monitor), settings.host, settings.port));
  monitor.url = server.url;
  const kafka =
    settings.kafka && parts.add(await (await import("../kafka/start.js")).startKafka(monitor, settings.kafka));
  wakeAlerts = parts.add(await startAlerts(monitor, kafka?.publish)).wake;
  wakeRuns = parts.add(startRuns(monitor, () => wakeAlerts())).wake;
  parts.add(await startCanary(monitor));
  return monitor;
}

function storeProblems(db: Db): Promise<string[]> {
  return Promise.race([
    db.query("SELECT 1").then(
      () => [],
      (error) => [`the store does not answer: ${messageOf(error)}`],
    ),
    sleep(STORE_CHECK_MS, [`the store did not answer within ${STORE_CHECK_MS} ms`], { ref: false }),
  ]);
}
