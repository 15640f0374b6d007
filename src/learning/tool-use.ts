// Notes, from judged runs, when each of an agent's tools was last offered, called and seen to write.
import type { Logger } from "pino";
import { coalesce } from "../lib/concurrency.js";
import { groupBy } from "../lib/group.js";
import { type Part, startLoop } from "../lib/loop.js";
import { SNAPSHOTS } from "../model/change.js";
import type { Evidence } from "../model/evidence.js";
import { PRODUCTION } from "../model/scope.js";
import type { VerdictEvent } from "../model/verdict.js";
import type { Redactor } from "../redaction/redact.js";
import { label, type Sql } from "../store/db.js";
import { LastingWrites } from "./lasting-writes.js";
import { storeSightings, type ToolSighting } from "./sql/tools.js";

const STORE_EVERY_MS = 5000;
/** Anyone who sends spans can name a tool, and the store may be down for a while. */
const MAX_UNSTORED = 20_000;

export interface ToolUse extends Part {
  note(events: VerdictEvent[]): void;
  /** Stores what has been noted. */
  flush(): Promise<void>;
}

type Times = Exclude<keyof ToolSighting, "agent" | "tool" | "firstSeenMs" | "lastingWhy">;

/**
 * Only the latest times are kept, so a run that is judged twice changes nothing. They are stored apart from verdicts,
 * whose commits would otherwise all wait for the same few rows.
 */
export function startNotingTools(sql: Sql, log: Logger, redactor: Redactor): ToolUse {
  const unstored = new Map<string, ToolSighting>();
  /** Those that a run has touched since the last store began. */
  const touched = new Set<ToolSighting>();
  const lasting = new LastingWrites(redactor);

  function noteRun(agent: string, evidence: Evidence, offers: string[]): void {
    const { calls, changes, changeCounts = [], run } = evidence;
    // A sender's clock may be ahead, and a time in the future would never be replaced.
    const nowMs = Date.now();
    function sightingOf(name: string, seenMs: number): ToolSighting {
      const tool = label(name);
      const key = `${agent}\n${tool}`;
      const sighting = unstored.get(key) ?? { agent, tool, firstSeenMs: Math.min(seenMs, nowMs) };
      if (unstored.size < MAX_UNSTORED) unstored.set(key, sighting);
      if (unstored.has(key)) touched.add(sighting);
      return sighting;
    }
    function see(sighting: ToolSighting, role: Times, seenMs: number): void {
      sighting[role] = Math.max(sighting[role] ?? 0, Math.min(seenMs, nowMs));
    }
    for (const tool of offers) see(sightingOf(tool, run.endMs), "offeredMs", run.endMs);
    const changesOf = groupBy(changes, ({ call }) => call);
    const uncounted = new Set(changeCounts.map(({ call }) => call));
    for (const { id, tool, gate, endMs } of calls) {
      const sighting = sightingOf(tool, endMs);
      see(sighting, "calledMs", endMs);
      const own = changesOf.get(id);
      // A tool that the gate stops has shown that it writes, even if it never gets to.
      if (!own && !uncounted.has(id) && !(gate && gate.outcome !== "allowed")) continue;
      // The gate rolls back no other system's records.
      const isGated = gate && !gate.shadow && !own?.some(({ source }) => source === SNAPSHOTS);
      see(sighting, isGated ? "gatedWriteMs" : "ungatedWriteMs", endMs);
      if (endMs < (sighting.lastingWriteMs ?? Number.NEGATIVE_INFINITY) + STORE_EVERY_MS) continue;
      const why = uncounted.has(id) ? "its run had too many changes to keep" : own && lasting.why(own, evidence);
      if (!why) continue;
      see(sighting, "lastingWriteMs", endMs);
      sighting.lastingWhy = label(why);
    }
  }

  const flush = coalesce(async () => {
    if (unstored.size === 0) return;
    touched.clear();
    await storeSightings(sql, [...unstored.values()]);
    for (const [key, sighting] of unstored) if (!touched.has(sighting)) unstored.delete(key);
  });
  const loop = startLoop("noting the tools in use", log, STORE_EVERY_MS, flush);

  return {
    note(events) {
      for (const { scope, agent, evidence, offers = [] } of events) {
        if (scope === PRODUCTION && evidence) noteRun(agent, evidence, offers);
      }
    },
    flush,
    stop: () => loop.stop().then(flush),
  };
}
