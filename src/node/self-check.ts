// The monitor's watch on itself: it pages when it cannot see what agents write, or cannot judge it.

import ms from "ms";
import type { AlertsContext } from "../alerts/context.js";
import { clearNotice, NOTICE_PREFIX, type Notice, raiseNotice } from "../alerts/record.js";
import { openIncidents } from "../alerts/sql/incidents.js";
import type { LiveRules } from "../authoring/live-rules.js";
import type { SourceHealth } from "../capture/health.js";
import { HEARTBEAT_MS } from "../capture/holder.js";
import type { Sources } from "../capture/sources.js";
import { type Loop, startLoop } from "../lib/loop.js";
import { formatProblem } from "../lib/yaml.js";
import { readPipelineStatus, stallOf } from "../runs/status.js";
import { isQuiet } from "./gauges.js";

/** Open notices in stores carry this prefix, so it stays as it is. */
const KEY_PREFIX = "blindness:";
/** Of a problem that one node may have alone. The others clear its notice only once that node has stopped raising it. */
const OWN_PREFIX = "node:";
const CHECK_MS = 15_000;
/** A gap is an event, and no state that could end. Its notice stays open this long after it. */
const GAP_NOTICE_MS = 60 * 60_000;
/** After a start, agents get this long to deliver what they could not while the monitor was down. */
const CATCH_UP_MS = 60_000;

/** A problem, and whether it has lasted. One that has not opens no notice, and clears none that another node opened. */
interface Symptom extends Notice {
  lasting: boolean;
}

export interface SelfCheckParts {
  alerts: AlertsContext;
  sources: Pick<Sources, "health">;
  rules: LiveRules;
  kafka?: { problem(): string | undefined };
  /** Messages were put in the outbox. */
  onQueued(): void;
}

export function startSelfCheck({ alerts, sources, rules, kafka, onQueued }: SelfCheckParts): Loop {
  const { db, log } = alerts;
  const { stalledAfter, quietAfter } = alerts.settings;
  const everyMs = Math.min(CHECK_MS, stalledAfter / 2, ...Object.values(quietAfter).map((forMs) => forMs / 2));
  const patienceMs = Math.min(stalledAfter, CATCH_UP_MS);
  const startedAt = Date.now();
  const brokenSince = new Map<string, number>();

  /** How long this node has seen a problem without a break. */
  function brokenForMs(key: string, problem: string | undefined): number {
    if (!problem) brokenSince.delete(key);
    else if (!brokenSince.has(key)) brokenSince.set(key, Date.now());
    return Date.now() - (brokenSince.get(key) ?? Date.now());
  }

  function stalledCapture({ name, problem, lagMs = 0, retainedWalBytes }: SourceHealth): Symptom[] {
    const key = `stalled:${name}`;
    const stalledMs = Math.max(lagMs, brokenForMs(key, problem));
    // An idle source is up to one heartbeat behind, however well it is captured.
    if (!problem && lagMs < Math.max(stalledAfter, 2 * HEARTBEAT_MS)) return [];
    const wal = retainedWalBytes ? ` Its slot holds ${Math.ceil(retainedWalBytes / 1e6)} MB of WAL.` : "";
    const message = `Capture of source "${name}" is ${ms(Math.round(stalledMs))} behind.${wal} ${problem ?? "Run `writewatch doctor`."}`;
    return [{ key, rule: "capture-stalled", message, lasting: stalledMs >= stalledAfter }];
  }

  /** A deploy that migrates and then runs set-up gets a moment for the second step. */
  function unwatchedTables({ name, unwatchedTables = [] }: SourceHealth): Symptom[] {
    const key = `unwatched:${name}`;
    const [first, ...others] = unwatchedTables;
    const lasting = brokenForMs(key, first?.problem) >= patienceMs;
    if (!first) return [];
    const more = others.length > 0 ? ` Also not watched: ${others.map(({ table }) => table).join(", ")}.` : "";
    const message = `Table ${first.table} of source "${name}" is not watched, so runs that may write to it cannot pass. ${first.problem}${more}`;
    return [{ key, rule: "table-unwatched", message, lasting }];
  }

  function outdatedRules(): Symptom[] {
    const problems = rules.problems.map(formatProblem).join(" ");
    const message = `The rules in force name what the database does not have. Edit them: ${problems}`;
    return problems
      ? [{ key: `${OWN_PREFIX}rules`, rule: "rules-outdated", message, link: "/rules", lasting: true }]
      : [];
  }

  async function stalledJudging(): Promise<Symptom[]> {
    const message = stallOf(await readPipelineStatus(db), stalledAfter);
    // A node that has just started finds the backlog of its downtime, and work that failed once may succeed next.
    const lasting = brokenForMs("judging", message) >= patienceMs;
    return message ? [{ key: "judging", rule: "judging-stalled", message, lasting }] : [];
  }

  function stalledKafka(): Symptom[] {
    const problem = kafka?.problem();
    const lasting = brokenForMs("kafka", problem) >= stalledAfter;
    const message = `Spans are not being read from Kafka. They wait in their topics, and HTTP intake goes on. ${problem}`;
    return problem ? [{ key: `${OWN_PREFIX}kafka`, rule: "kafka-stalled", message, lasting }] : [];
  }

  async function quietAgents(): Promise<Symptom[]> {
    const symptoms: Symptom[] = [];
    for (const [agent, forMs] of Object.entries(quietAfter)) {
      if (!(await isQuiet(db, agent, forMs))) continue;
      const message = `No run of agent "${agent}" has arrived for ${ms(forMs)}. It has stopped, or its spans are being lost.`;
      const lasting = Date.now() - startedAt >= Math.min(forMs, CATCH_UP_MS);
      symptoms.push({ key: `quiet:${agent}`, rule: "agent-quiet", agent, message, lasting });
    }
    return symptoms;
  }

  async function check(): Promise<void> {
    const watched = (await sources.health()).filter(({ canary }) => !canary);
    const symptoms = [
      ...watched.flatMap(gap),
      ...watched.flatMap(stalledCapture),
      ...watched.flatMap(unwatchedTables),
      ...outdatedRules(),
      ...(await stalledJudging()),
      ...stalledKafka(),
      ...(await quietAgents()),
    ];
    const prefix = NOTICE_PREFIX + KEY_PREFIX;
    const gone = (await openIncidents(db))
      .filter(({ key }) => key.startsWith(prefix) && !symptoms.some((symptom) => prefix + symptom.key === key))
      .filter(
        ({ key, lastFailedAt }) =>
          !key.startsWith(prefix + OWN_PREFIX) || Date.now() - Date.parse(lastFailedAt) > 3 * everyMs,
      )
      .map(({ key }) => key.slice(NOTICE_PREFIX.length));
    const lasting = symptoms.filter((symptom) => symptom.lasting);
    for (const notice of lasting) {
      await db.transaction((tx) => raiseNotice(tx, alerts, { ...notice, key: KEY_PREFIX + notice.key }));
    }
    for (const key of gone) await db.transaction((tx) => clearNotice(tx, key));
    if (lasting.length + gone.length > 0) onQueued();
  }

  return startLoop("the monitor's check on itself", log, everyMs, check);
}

function gap({ name, lastGap }: SourceHealth): Symptom[] {
  if (!lastGap || lastGap.toMs < Date.now() - GAP_NOTICE_MS) return [];
  const { fromMs, toMs, reason } = lastGap;
  const until = toMs > Date.now() ? "" : ` to ${new Date(toMs).toISOString()}`;
  const message = `Changes of source "${name}" from ${new Date(fromMs).toISOString()}${until} may be lost, so runs of that time are inconclusive: ${reason}`;
  return [{ key: `gap:${name}:${fromMs}`, rule: "capture-gap", message, lasting: true }];
}
