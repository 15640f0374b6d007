// The monitor's watch on itself: it pages when it cannot see what agents write.

import ms from "ms";
import type { AlertsContext } from "../alerts/context.js";
import { clearNotice, NOTICE_PREFIX, type Notice, raiseNotice } from "../alerts/record.js";
import { openIncidents } from "../alerts/sql/incidents.js";
import type { SourceHealth, Sources } from "../capture/sources.js";
import { type Loop, startLoop } from "../lib/loop.js";
import { isQuiet } from "./gauges.js";

/** Open notices in stores carry this prefix, so it stays as it is. */
const KEY_PREFIX = "blindness:";
const CHECK_MS = 15_000;
/** A gap is an event, and no state that could end. Its notice stays open this long after it. */
const GAP_NOTICE_MS = 60 * 60_000;
/** After a start, agents get this long to deliver what they could not while the monitor was down. */
const CATCH_UP_MS = 60_000;

/** A problem, and whether it has lasted. One that has not opens no notice, and clears none that another node opened. */
interface Symptom extends Notice {
  lasting: boolean;
}

export function startSelfCheck(alerts: AlertsContext, sources: Pick<Sources, "health">, onQueued: () => void): Loop {
  const { db, log } = alerts;
  const { stalledAfter, quietAfter } = alerts.settings;
  const startedAt = Date.now();
  const brokenSince = new Map<string, number>();

  function stall({ name, problem, lagMs = 0, retainedWalBytes }: SourceHealth): Symptom[] {
    if (!problem) brokenSince.delete(name);
    else if (!brokenSince.has(name)) brokenSince.set(name, Date.now());
    if (!problem && lagMs < stalledAfter) return [];
    const stalledMs = Math.max(lagMs, Date.now() - (brokenSince.get(name) ?? Date.now()));
    const wal = retainedWalBytes ? ` Its slot holds ${Math.ceil(retainedWalBytes / 1e6)} MB of WAL.` : "";
    const message = `Capture of source "${name}" is ${ms(Math.round(stalledMs))} behind.${wal} ${problem ?? "Run `writewatch doctor`."}`;
    return [{ key: `stalled:${name}`, rule: "capture-stalled", message, lasting: stalledMs >= stalledAfter }];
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
    const symptoms = [...watched.flatMap(gap), ...watched.flatMap(stall), ...(await quietAgents())];
    const prefix = NOTICE_PREFIX + KEY_PREFIX;
    const gone = (await openIncidents(db))
      .filter(({ key }) => key.startsWith(prefix) && !symptoms.some((symptom) => prefix + symptom.key === key))
      .map(({ key }) => key.slice(NOTICE_PREFIX.length));
    const lasting = symptoms.filter((symptom) => symptom.lasting);
    for (const notice of lasting) {
      await db.transaction((tx) => raiseNotice(tx, alerts, { ...notice, key: KEY_PREFIX + notice.key }));
    }
    for (const key of gone) await db.transaction((tx) => clearNotice(tx, key));
    if (lasting.length + gone.length > 0) onQueued();
  }

  const everyMs = Math.min(CHECK_MS, stalledAfter / 2, ...Object.values(quietAfter).map((forMs) => forMs / 2));
  return startLoop("the monitor's check on itself", log, everyMs, check);
}

function gap({ name, lastGap }: SourceHealth): Symptom[] {
  if (!lastGap || lastGap.toMs < Date.now() - GAP_NOTICE_MS) return [];
  const { fromMs, toMs, reason } = lastGap;
  const until = toMs > Date.now() ? "" : ` to ${new Date(toMs).toISOString()}`;
  const message = `Changes of source "${name}" from ${new Date(fromMs).toISOString()}${until} may be lost, so runs of that time are inconclusive: ${reason}`;
  return [{ key: `gap:${name}:${fromMs}`, rule: "capture-gap", message, lasting: true }];
}
