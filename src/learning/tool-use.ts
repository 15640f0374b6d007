// Notes, from judged runs, when each of an agent's tools was last offered, called and seen to write.
import type { Logger } from "pino";
import { coalesce } from "../lib/concurrency.js";
import { groupBy } from "../lib/group.js";
import { type Part, startLoop } from "../lib/loop.js";
import { type RunChange, SNAPSHOTS } from "../model/change.js";
import type { Evidence } from "../model/evidence.js";
import { PRODUCTION } from "../model/scope.js";
import { nameInSource } from "../model/table-names.js";
import type { VerdictEvent } from "../model/verdict.js";
import type { Redactor } from "../redaction/redact.js";
import { refusalOf, rowsOf } from "../reviews/undo-rows.js";
import { label, type Sql } from "../store/db.js";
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

  function noteRun(agent: string, evidence: Evidence, offers: string[]): void {
    const { calls, changes, changeCounts = [], run } = evidence;
    // A sender's clock may be ahead, and a time in the future would never be replaced.
    const nowMs = Date.now();
    function see(name: string, role: Times, seenMs: number, lastingWhy?: string): void {
      const [tool, atMs] = [label(name), Math.min(seenMs, nowMs)];
      const key = `${agent}\n${tool}`;
      const known = unstored.get(key) ?? { agent, tool, firstSeenMs: atMs };
      if (atMs < (known[role] ?? 0) || (!unstored.has(key) && unstored.size >= MAX_UNSTORED)) return;
      unstored.set(key, { ...known, [role]: atMs, ...(lastingWhy && { lastingWhy: label(lastingWhy) }) });
    }
    for (const tool of offers) see(tool, "offeredMs", run.endMs);
    const changesOf = groupBy(changes, ({ call }) => call);
    const uncounted = new Set(changeCounts.map(({ call }) => call));
    for (const { id, tool, gate, endMs } of calls) {
      see(tool, "calledMs", endMs);
      const own = changesOf.get(id);
      // A tool that the gate stops has shown that it writes, even if it never gets to.
      if (!own && !uncounted.has(id) && !(gate && gate.outcome !== "allowed")) continue;
      // The gate rolls back no other system's records.
      const isGated = gate && !gate.shadow && !own?.some(({ source }) => source === SNAPSHOTS);
      see(tool, isGated ? "gatedWriteMs" : "ungatedWriteMs", endMs);
      const why = uncounted.has(id)
        ? "its run had too many changes to keep"
        : own && whyLasting(own, evidence, redactor);
      if (why) see(tool, "lastingWriteMs", endMs, why);
    }
  }

  const flush = coalesce(async () => {
    const noted = [...unstored];
    if (noted.length === 0) return;
    await storeSightings(
      sql,
      noted.map(([, sighting]) => sighting),
    );
    for (const [key, sighting] of noted) if (unstored.get(key) === sighting) unstored.delete(key);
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

/** Why undo could not put one call's changes back. It names tables and columns, and no value. */
function whyLasting(changes: RunChange[], { columns = {}, run }: Evidence, redactor: Redactor): string | undefined {
  const foreign = changes.find(({ source }) => source === SNAPSHOTS);
  if (foreign) return `${foreign.table}: it is another system's record`;
  for (const table of new Set(changes.map(({ table }) => table))) {
    const names = Object.keys(columns[table] ?? {});
    const kept = redactor.row(nameInSource(table, run.schema), Object.fromEntries(names.map((name) => [name, null])));
    const dropped = names.find((name) => !Object.hasOwn(kept, name));
    if (dropped) return `${table}: ${JSON.stringify(dropped)} is dropped by redaction`;
  }
  for (const row of rowsOf(changes)) {
    const refusal = refusalOf(row);
    if (refusal) return `${row.table}: ${refusal}`;
  }
  return undefined;
}
