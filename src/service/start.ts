import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { type Logger, pino } from "pino";
import { startAlerts } from "../alerts/start.js";
import { createRedactor } from "../audit/redact.js";
import { startAudit } from "../audit/start.js";
import { startCanary } from "../canary/start.js";
import { startCapture } from "../capture/sources.js";
import { InputError, messageOf } from "../model/errors.js";
import { openRuleBook } from "../rules/rule-book.js";
import { createApp } from "../server/app.js";
import type { Settings } from "../settings/schema.js";
import { openStore } from "../store/open.js";
import { createMetrics } from "./metrics.js";
import type { Monitor, Part } from "./monitor.js";

export interface Service {
  monitor: Monitor;
  /** Stops taking evidence, finishes the work in hand, and closes the store. */
  stop(): Promise<void>;
}

/** Starts one node. */
export async function startService(
  settings: Settings,
  log: Logger = pino({ level: settings.logLevel }),
): Promise<Service> {
  const parts: Part[] = [];
  const keep = <T extends Part>(part: T): T => {
    parts.push(part);
    return part;
  };
  const stop = async (): Promise<void> => {
    for (const part of parts.splice(0).reverse()) await part.stop();
  };
  const redactor = createRedactor(settings);
  const db = await openStore(settings);
  keep({ stop: () => db.close() });
  const rules = keep(await openRuleBook(settings.rules, log, async () => {}));
  const sources = keep(
    await startCapture({
      settings: settings.sources,
      db,
      log,
      redactor,
      journalTables: () => rules.current.lookupTables,
      onChanges() {},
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
    scopeOf: async () => "production",
    ingest: async () => {},
    wake() {},
    notReady: async () => [],
  };
  const server: Server = createServer(await createApp(monitor)).listen(settings.port, settings.host);
  await once(server, "listening").catch((error) => {
    throw new InputError(messageOf(error));
  });
  monitor.url = `http://${settings.host}:${(server.address() as AddressInfo).port}`;
  keep(await startAlerts(monitor));
  keep(await startAudit(monitor));
  keep(await startCanary(monitor));
  keep({ stop: async () => void server.close().closeAllConnections() });
  return { monitor, stop };
}
