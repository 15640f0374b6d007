// Reads traces, and parts them by run.

import { firstChanges, measureMarkers } from "../evidence/changes.js";
import { deferDirty } from "../evidence/dirty-traces.js";
import { readOutline, readTraces, type SpansSize, type StoredTrace } from "../evidence/spans.js";
import { heapBytes } from "../evidence/weight.js";
import { splitTrace } from "../intake/trace.js";
import { messageOf } from "../lib/errors.js";
import { groupBy } from "../lib/group.js";
import { PRODUCTION, type Scope } from "../model/scope.js";
import type { TracePart } from "../model/span.js";
import { label, type Sql } from "../store/db.js";
import type { Gathered } from "./gathered.js";
import type { RunSettings } from "./settings.js";

/** The most spans of one trace that are told apart by run. Past it, each run of the trace is too large to judge. */
const MAX_TRACE_SPANS = 200_000;

export interface FoundPart {
  scope: Scope;
  part: TracePart;
  /** The spans that are its own, or that its end signal lists. Absent where the whole trace is its own. */
  spanIds?: string[];
}

type Waiting = { traceId: string; afterMs: number };

/** The parts of some dirty traces, in start order. A trace that has to wait is put back. */
export async function readParts(
  tx: Sql,
  limits: RunSettings,
  sizes: (SpansSize & { traceId: string })[],
  gathered?: Gathered,
): Promise<FoundPart[]> {
  const isLarge = (size: SpansSize): boolean => size.spans > limits.maxSpans || heapBytes(size) > limits.maxBytes;
  const small = new Map(sizes.filter((size) => size.spans > 0 && !isLarge(size)).map((size) => [size.traceId, size]));
  const found = (await readTraces(tx, [...small.keys()])).map((trace) => {
    const [shares, size] = [sharesOf(trace, true), small.get(trace.traceId) as SpansSize];
    // A span of another trace can change a linked one, and no size would show it.
    const isAllRead = trace.spans.length === size.spans && trace.spans.every(({ link }) => !link);
    if (isAllRead && shares.length === 1) gathered?.keep(trace.scope, (shares[0] as FoundPart).part, size);
    return shares;
  });
  const maxSpans = Math.max(MAX_TRACE_SPANS, limits.maxSpans);
  for (const { traceId, spans } of sizes.filter(isLarge)) {
    found.push((await readOutline(tx, traceId, maxSpans)).flatMap((trace) => sharesOf(trace, spans <= maxSpans)));
  }

  const waiting: Waiting[] = [];
  const traceIds = sizes.map(({ traceId }) => traceId);
  const parts = found.flat();
  const ofWrites = [
    ...(await loneWrites(tx, limits.grace, traceIds, parts, waiting)),
    ...(await strayWrites(tx, limits.grace, parts, waiting)),
  ];
  await deferDirty(tx, waiting);
  return [...parts, ...ofWrites].sort((a, b) => a.part.startMs - b.part.startMs);
}

function sharesOf(trace: StoredTrace, whole: boolean): FoundPart[] {
  const parts = partsOf(trace);
  const spanIdsOf = ({ callOfSpan, end }: TracePart): string[] =>
    [...new Set([...callOfSpan.keys(), ...(end?.calls ?? [])])].sort();
  return parts.map((part) => ({
    scope: trace.scope,
    part,
    spanIds: whole && parts.length > 1 ? spanIdsOf(part) : undefined,
  }));
}

/** Writes mostly arrive before their spans. One that stays alone becomes a run, so that it is never overlooked. */
async function loneWrites(
  tx: Sql,
  graceMs: number,
  traceIds: string[],
  parts: FoundPart[],
  waiting: Waiting[],
): Promise<FoundPart[]> {
  const named = new Set(parts.map(({ part }) => part.traceId));
  const found: FoundPart[] = [];
  for (const { change, ageMs } of await firstChanges(
    tx,
    traceIds.filter((traceId) => !named.has(traceId)),
  )) {
    const { traceId, via } = change.marker;
    // A comment alone does not make a write an agent's: any traced request can carry one.
    if (via === "comment") continue;
    if (ageMs < graceMs) waiting.push({ traceId, afterMs: graceMs - ageMs });
    else found.push({ scope: PRODUCTION, part: emptyPart(traceId, change.committedAtMs) });
  }
  return found;
}

/** Likewise a write in a shared trace whose runs have all listed their calls. Most likely the next run made it. */
async function strayWrites(tx: Sql, graceMs: number, parts: FoundPart[], waiting: Waiting[]): Promise<FoundPart[]> {
  const shared = groupBy(
    parts.filter(({ spanIds }) => spanIds),
    ({ part }) => part.traceId,
  );
  for (const [traceId, own] of shared) if (own.some(({ part }) => !part.end)) shared.delete(traceId);
  const found: FoundPart[] = [];
  for (const [traceId, markers] of groupBy(await measureMarkers(tx, [...shared.keys()]), ({ traceId }) => traceId)) {
    const own = shared.get(traceId) as [FoundPart, ...FoundPart[]];
    const known = new Set(own.flatMap(({ spanIds = [] }) => spanIds));
    const strays = markers.filter(({ spanId, byComment }) => !byComment && !known.has(spanId));
    const [oldest] = strays.sort((a, b) => b.ageMs - a.ageMs);
    if (!oldest) continue;
    if (oldest.ageMs < graceMs) waiting.push({ traceId, afterMs: graceMs - oldest.ageMs });
    else found.push({ scope: own[0].scope, part: emptyPart(traceId, Math.floor(oldest.lastChangeAtMs)), spanIds: [] });
  }
  return found;
}

export const UNKNOWN_AGENT = "unknown";

/** A trace's parts, under the names that the store knows them by. One odd trace must not hold up the others. */
export function partsOf({ traceId, spans, linked }: StoredTrace): TracePart[] {
  try {
    return splitTrace(spans, linked).map((part) => ({ ...part, name: label(part.name), agent: label(part.agent) }));
  } catch (error) {
    const gap = `The spans of trace ${traceId} could not be put together: ${messageOf(error)}.`;
    return [{ ...emptyPart(traceId, spans[0]?.startMs ?? 0), gaps: [gap] }];
  }
}

/** Stands for a trace of which no agent span has come. */
export function emptyPart(traceId: string, atMs: number): TracePart {
  return {
    traceId,
    name: traceId,
    namedBy: "trace",
    agent: UNKNOWN_AGENT,
    startMs: atMs,
    endMs: atMs,
    calls: [],
    callOfSpan: new Map(),
    agentEnded: false,
    failed: false,
  };
}
