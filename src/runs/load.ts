import { changesOfTraces, type MarkedChange } from "../evidence/changes.js";
import { readTraces } from "../evidence/spans.js";
import { groupBy } from "../lib/group.js";
import type { Evidence } from "../model/evidence.js";
import { scopeKind } from "../model/scope.js";
import { nameInRun } from "../model/table-names.js";
import { type Assembled, assemble, emptyPart, partsOf } from "./assemble.js";
import type { RunsContext } from "./context.js";
import type { RunSettings } from "./settings.js";
import type { RunSize } from "./sql/runs.js";
import { measureRuns, type RunRow } from "./sql/runs.js";

export interface SizedRun {
  run: RunRow;
  size: RunSize;
}

/** Reads and joins the evidence of some runs, in their order. */
export async function loadRuns(
  { db, settings }: Pick<RunsContext, "db" | "settings">,
  runs: SizedRun[],
): Promise<(Assembled | undefined)[]> {
  const readable = runs.filter(({ size }) => !excessOf(size, settings));
  const traceIdsOf = (some: SizedRun[]): string[] => [...new Set(some.flatMap(({ size }) => size.traceIds))];

  const traces = await readTraces(db, traceIdsOf(readable), settings);
  const parts = new Map(traces.map((trace) => [`${trace.scope} ${trace.traceId}`, partsOf(trace)]));
  const changes = new Map<string, MarkedChange[]>();
  for (const [kind, some] of groupBy(readable, ({ run }) => scopeKind(run.scope))) {
    const rows = await changesOfTraces(db, traceIdsOf(some), kind);
    for (const [traceId, own] of groupBy(rows, ({ marker }) => marker.traceId)) changes.set(`${kind} ${traceId}`, own);
  }

  return runs.map(({ run, size }) => {
    const excess = excessOf(size, settings);
    if (excess) return tooLarge(run, size, excess);
    return assemble(
      run,
      size.traceIds.map((traceId) => ({
        traceId,
        parts: parts.get(`${run.scope} ${traceId}`) ?? [],
        changes: changes.get(`${scopeKind(run.scope)} ${traceId}`) ?? [],
      })),
    );
  });
}

function excessOf({ spans, changes, bytes }: RunSize, limits: RunSettings): string | undefined {
  if (spans > limits.maxSpans) return `more than ${limits.maxSpans} spans (runs.maxSpans)`;
  if (changes > limits.maxChanges) return `more than ${limits.maxChanges} changes (runs.maxChanges)`;
  return bytes > limits.maxBytes ? `more than ${limits.maxBytes} bytes of evidence (runs.maxBytes)` : undefined;
}

/** A run that is not read at all. Part of its evidence could give a false finding, so it gets none. */
function tooLarge(run: RunRow, size: RunSize, excess: string): Assembled {
  const [startMs, endMs] = [run.started_at.getTime(), run.ended_at.getTime()];
  return {
    facts: {
      id: run.id,
      agent: run.agent,
      agentVersion: run.agent_version ?? undefined,
      startMs,
      endMs,
      failed: false,
    },
    parts: [{ ...emptyPart(size.traceIds[0] as string, startMs), agentEnded: true }],
    calls: [],
    changes: [],
    gaps: [`The run is too large to judge: it has ${excess}.`],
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
    lookups: [],
    expectation: assembled?.expectation,
    coverage: { tables: [], seenThroughMs: 0, markedTools: [], gaps: assembled?.gaps ?? [] },
  };
}
