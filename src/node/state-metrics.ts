// Gauges, read afresh at each scrape. Those from the store are the same on every node.

import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { Gauge, Registry } from "prom-client";
import { countWaiting } from "../approvals/sql.js";
import type { LiveRules } from "../authoring/live-rules.js";
import { canaryAges } from "../canary/history/sql.js";
import type { Sources } from "../capture/sources.js";
import { PRODUCTION } from "../model/scope.js";
import { countToReview } from "../runs/sql/statistics.js";
import { readPipelineStatus } from "../runs/status.js";
import type { Db } from "../store/db.js";
import { readGauges, readOutboxes } from "./gauges.js";

/** Half of Prometheus's default scrape timeout, so that a part that hangs leaves the rest to be seen. */
const READ_TIMEOUT_MS = 5000;

/** Where the gauges are read from. */
export interface GaugeSources {
  db: Db;
  log: Logger;
  rules: LiveRules;
  sources: Pick<Sources, "health">;
  receivers: string[];
}

/** A gauge's name, help, value and labels. One with no value is left out. */
type Sample = [string, string, number | null | undefined, Record<string, string>?];

async function storeSamples({ db, rules, receivers }: GaugeSources): Promise<Sample[]> {
  const gauges = await readGauges(db, rules.current.version);
  const status = await readPipelineStatus(db);
  const outboxes = await readOutboxes(db, receivers);
  const waiting = await countWaiting(db);
  const ageOf = (time: Date | null): number | null => time && (Date.now() - time.getTime()) / 1000;
  return [
    ["unjudged_ratio", "Share of recent runs that are inconclusive or unchecked", gauges.unjudgedRatio],
    ["gathering_backlog_traces", "Traces whose new evidence is in no run yet", status.waitingTraces],
    ["gathering_delay_seconds", "How long the oldest of them has waited", status.gatheringDelaySeconds],
    ["judging_backlog_runs", "Production runs that are due to be judged", status.dueRuns],
    ["judging_delay_seconds", "How long the oldest of them has been due", status.judgingDelaySeconds],
    ["stuck_work", "Traces and runs that fail by themselves, and are put off", status.stuck],
    [
      "review_queue_runs",
      "Failed, inconclusive and suspect runs that wait for a review",
      await countToReview(db, PRODUCTION),
    ],
    ["pending_approvals", "Calls that wait for a person", waiting.count],
    ["approval_wait_seconds", "How long the oldest of them has waited", waiting.oldestSeconds],
    ["broken_rules", "Rules in force that have thrown or run too long", gauges.brokenRules],
    ["open_incidents", "Incidents that are open", gauges.openIncidents, { kind: "runs" }],
    ["open_incidents", "Incidents that are open", gauges.openNotices, { kind: "notice" }],
    ["unpublished_verdicts", "Verdicts that wait for Kafka", gauges.unpublishedVerdicts],
    ...outboxes.flatMap(({ receiver, messages, oldestSeconds }): Sample[] => [
      ["outbox_messages", "Alerts that wait to be delivered", messages, { receiver }],
      ["outbox_age_seconds", "Age of the oldest of them", oldestSeconds, { receiver }],
    ]),
    ...(await canaryAges(db)).flatMap(({ kind, finishedAt, green, greenAt }): Sample[] => [
      ["canary_age_seconds", "Time since the canary last finished", ageOf(finishedAt), { kind }],
      ["canary_green", "Whether it was green then", Number(green), { kind }],
      ["canary_green_age_seconds", "Time since the canary was last green", ageOf(greenAt), { kind }],
    ]),
  ];
}

async function captureSamples({ sources }: GaugeSources): Promise<Sample[]> {
  const watched = (await sources.health()).filter(({ canary }) => !canary);
  return watched.flatMap(({ name: source, problem, lagMs, retainedWalBytes }): Sample[] => [
    ["capture_up", "Whether capture reports no problem", Number(!problem), { source }],
    ["capture_lag_seconds", "How far capture is behind", lagMs && lagMs / 1000, { source }],
    ["retained_wal_bytes", "WAL that the slot holds on the watched database", retainedWalBytes, { source }],
  ]);
}

export async function stateMetrics(from: GaugeSources): Promise<Registry> {
  const parts = Object.entries({ store: storeSamples, capture: captureSamples }).map(async ([part, read]) => {
    const samples = await Promise.race([
      read(from).catch((err) => void from.log.warn({ err }, `the metrics of ${part} could not be read`)),
      sleep(READ_TIMEOUT_MS, undefined, { ref: false }),
    ]);
    const outcome: Sample = ["scrape_ok", "Whether this part's gauges could be read", Number(!!samples), { part }];
    return [outcome, ...(samples ?? [])];
  });
  const samples: Sample[] = [
    ["rules_reload_error", "Whether this node refused the rules folder as it is now", Number(!!from.rules.reloadError)],
    ...(await Promise.all(parts)).flat(),
  ];

  const registry = new Registry();
  for (const [suffix, help, value, labels = {}] of samples) {
    if (value === null || value === undefined) continue;
    const name = `writewatch_${suffix}`;
    const known = registry.getSingleMetric(name) as Gauge | undefined;
    (known ?? new Gauge({ name, help, labelNames: Object.keys(labels), registers: [registry] })).set(labels, value);
  }
  return registry;
}
