import { groupBy } from "../model/group.js";
import { scopeKind } from "../model/scope.js";
import type { Monitor } from "../service/monitor.js";
import { changesOfTraces, type MarkedChange } from "../store/changes.js";
import type { RunRow, RunSize } from "../store/runs.js";
import { readTraces } from "../store/spans.js";
import { type Assembled, assemble } from "./assemble.js";
import { emptyPart, partsOf } from "./parts.js";
import type { RunSettings } from "./settings.js";

export interface SizedRun {
  run: RunRow;
  size: RunSize;
}

/** Reads and joins the evidence of some runs, in their order. */
export async function loadRuns({ db, settings }: Monitor, runs: SizedRun[]): Promise<(Assembled | undefined)[]> {
  const readable = runs.filter(({ size }) => !excessOf(size, settings.runs));
  const traceIdsOf = (some: SizedRun[]): string[] => [...new Set(some.flatMap(({ size }) => size.traceIds))];

  const traces = await readTraces(db, traceIdsOf(readable), settings.runs);
  const parts = new Map(traces.map((trace) => [`${trace.scope} ${trace.traceId}`, partsOf(trace)]));
  const changes = new Map<string, MarkedChange[]>();
  for (const [kind, some] of groupBy(readable, ({ run }) => scopeKind(run.scope))) {
    const rows = await changesOfTraces(db, traceIdsOf(some), kind);
    for (const [traceId, own] of groupBy(rows, ({ marker }) => marker.traceId)) changes.set(`${kind} ${traceId}`, own);
  }

  return runs.map(({ run, size }) => {
    const excess = excessOf(size, settings.runs);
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
