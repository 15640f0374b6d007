// Reads the evidence of runs, within their limits.

import { MAX_CALLS, MAX_CHANGES } from "../engine/judge/judge.js";
import { changesOfSpans, changesOfTraces, countChanges, type MarkedChange } from "../evidence/changes.js";
import { readSelections, readTraces, type StoredTrace } from "../evidence/spans.js";
import type { Weight } from "../evidence/weight.js";
import { groupBy } from "../lib/group.js";
import type { ChangeCount, Evidence } from "../model/evidence.js";
import { scopeKind } from "../model/scope.js";
import type { TracePart } from "../model/span.js";
import { nameInRun } from "../model/table-names.js";
import type { Sql } from "../store/db.js";
import { type Assembled, assemble, type TraceEvidence } from "./assemble.js";
import type { RunsContext } from "./context.js";
import type { Gathered } from "./gathered.js";
import { emptyPart, partsOf } from "./parts.js";
import type { RunSettings } from "./settings.js";
import type { RunRow } from "./sql/runs.js";
import { measureRuns, type RunSize } from "./sql/sizes.js";

const MAX_COUNTS = 100;

export interface SizedRun {
  run: RunRow;
  size: RunSize;
  /** Why the run is not to be read, whatever its size. */
  unreadable?: string;
}

/** Reads and joins the evidence of some runs, in their order. */
export async function loadRuns(
  { db, settings, gathered }: Pick<RunsContext, "db" | "settings" | "gathered">,
  runs: SizedRun[],
): Promise<(Assembled | undefined)[]> {
  const withSpans = runs.filter((one) => !spansExcess(one, settings));
  const withChanges = withSpans.filter(({ size }) => !changesExcess(size, settings));
  const traces = await readEvidence(db, withSpans, withChanges, gathered);

  const loaded: (Assembled | undefined)[] = [];
  for (const one of runs) {
    const assembled = assemble(one.run, traces.get(one) ?? []);
    const manyCalls =
      assembled && assembled.calls.length > MAX_CALLS ? `it has more than ${MAX_CALLS} calls` : undefined;
    const excess = spansExcess(one, settings) ?? changesExcess(one.size, settings) ?? manyCalls;
    loaded.push(excess ? await tooLarge(db, one, manyCalls ? undefined : assembled, excess) : assembled);
  }
  return loaded;
}

async function readEvidence(
  db: Sql,
  runs: SizedRun[],
  withChanges: SizedRun[],
  gathered: Gathered | undefined,
): Promise<Map<SizedRun, TraceEvidence[]>> {
  const wholeIds = ({ size }: SizedRun): string[] =>
    size.traceIds.filter((id) => !size.shares.some(({ traceId }) => traceId === id));
  const idsOf = (some: SizedRun[]): string[] => [...new Set(some.flatMap(wholeIds))];
  const parts = new Map<string, TracePart[]>();
  const unread = runs.filter(({ run, size }) => {
    const part = gathered?.take(run.scope, size);
    if (part) parts.set(`${run.scope} ${part.traceId}`, [part]);
    return !part;
  });
  for (const trace of await readTraces(db, idsOf(unread))) parts.set(`${trace.scope} ${trace.traceId}`, partsOf(trace));
  const shares = runs.flatMap(({ size }) => size.shares);
  const selected = new Map((await readSelections(db, shares)).map((trace, index) => [shares[index], trace]));

  const changes = new Map<string, MarkedChange[]>();
  for (const [kind, some] of groupBy(withChanges, ({ run }) => scopeKind(run.scope))) {
    const rows = await changesOfTraces(db, idsOf(some), kind);
    for (const [traceId, own] of groupBy(rows, ({ marker }) => marker.traceId)) changes.set(`${kind} ${traceId}`, own);
    for (const [traceId, own] of groupBy(
      some.flatMap(({ size }) => size.shares),
      ({ traceId }) => traceId,
    )) {
      const shared = await changesOfSpans(
        db,
        traceId,
        own.flatMap(({ markerIds }) => markerIds),
        kind,
      );
      for (const [id, made] of groupBy(shared, ({ marker }) => marker.spanId))
        changes.set(`${kind} ${traceId} ${id}`, made);
    }
  }

  const read = new Set(withChanges);
  return new Map(
    runs.map((one) => {
      const { scope, name } = one.run;
      const changesOf = (key: string): MarkedChange[] =>
        (read.has(one) && changes.get(`${scopeKind(scope)} ${key}`)) || [];
      const whole = wholeIds(one).map((traceId) => ({
        traceId,
        parts: parts.get(`${scope} ${traceId}`) ?? [],
        changes: changesOf(traceId),
      }));
      const shared = one.size.shares.map((share) => ({
        traceId: share.traceId,
        // The span that names the run may be one that it has in common with others.
        parts: partsOf(selected.get(share) as StoredTrace).map((part) => ({ ...part, name })),
        changes: share.markerIds.flatMap((id) => changesOf(`${share.traceId} ${id}`)),
      }));
      return [one, [...whole, ...shared]];
    }),
  );
}

function spansExcess({ size, unreadable }: SizedRun, limits: RunSettings): string | undefined {
  if (unreadable) return unreadable;
  if (size.spans > limits.maxSpans) return `it has more than ${limits.maxSpans} spans (runs.maxSpans)`;
  return weightExcess(size.spansWeight, limits);
}

function changesExcess(size: RunSize, limits: RunSettings): string | undefined {
  const most = Math.min(limits.maxChanges, MAX_CHANGES);
  return size.changes > most ? `it has more than ${most} changes (runs.maxChanges)` : weightExcess(size, limits);
}

function weightExcess({ bytes, items }: Weight, { maxBytes, maxItems }: RunSettings): string | undefined {
  if (bytes > maxBytes) return `it has more than ${maxBytes} bytes of evidence (runs.maxBytes)`;
  return items > maxItems ? `it has more than ${maxItems} values in its evidence (runs.maxItems)` : undefined;
}

/** Part of a run's changes could give a false finding, so they are only counted. Its calls stay, if they were read. */
async function tooLarge(
  db: Sql,
  { run, size }: SizedRun,
  read: Assembled | undefined,
  excess: string,
): Promise<Assembled> {
  const [startMs, endMs] = [run.started_at.getTime(), run.ended_at.getTime()];
  const { id, agent, agent_version } = run;
  const facts = read?.facts ?? { id, agent, agentVersion: agent_version ?? undefined, startMs, endMs, failed: false };
  const parts = read?.parts ?? [emptyPart(size.traceIds[0] as string, startMs)];

  const counts: ChangeCount[] = [];
  for (const traceId of size.traceIds) {
    const markerIds = size.shares.find((share) => share.traceId === traceId)?.markerIds;
    const own = markerIds && new Set(markerIds);
    for (const { spanId, table, op, rows } of await countChanges(db, traceId, scopeKind(run.scope))) {
      if (own && !own.has(spanId)) continue;
      const call = parts.find(({ callOfSpan }) => callOfSpan.has(spanId))?.callOfSpan.get(spanId) ?? null;
      counts.push({ call, table: nameInRun(table, facts.schema), op, rows });
    }
  }
  const alike = groupBy(counts, ({ call, table, op }) => JSON.stringify([call, table, op]));
  const changeCounts = [...alike.values()]
    .map((same) => ({ ...(same[0] as ChangeCount), rows: same.reduce((sum, { rows }) => sum + rows, 0) }))
    .sort((a, b) => b.rows - a.rows);
  return {
    facts,
    // More evidence cannot make it smaller, so it waits no longer than the grace period.
    parts: parts.map((part) => ({ ...part, agentEnded: true, namedBy: "trace" })),
    calls: read?.calls ?? [],
    changes: [],
    changeCounts: changeCounts.slice(0, MAX_COUNTS),
    gaps: [`The run is too large to judge: ${excess}.`],
    incomplete: true,
  };
}

/** What has arrived of a run so far, for showing. It is not fenced, so nothing may be judged from it. */
export async function liveEvidence(context: Pick<RunsContext, "db" | "settings">, run: RunRow): Promise<Evidence> {
  const size = (await measureRuns(context.db, [run.pk])).get(run.pk);
  const [assembled] = size ? await loadRuns(context, [{ run, size }]) : [];
  const known = { id: run.id, agent: run.agent, startMs: run.started_at.getTime(), endMs: run.ended_at.getTime() };
  return {
    run: { ...known, failed: false, ...assembled?.facts, ending: "open" },
    calls: assembled?.calls ?? [],
    changes:
      assembled?.changes.map((change) => ({ ...change, table: nameInRun(change.table, assembled.facts.schema) })) ?? [],
    ...assembled?.conversation,
    lookups: [],
    expectation: assembled?.expectation,
    coverage: { tables: [], seenThroughMs: 0, markedTools: [], gaps: assembled?.gaps ?? [] },
  };
}
