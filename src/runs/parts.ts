import { splitTrace } from "../intake/trace.js";
import { messageOf } from "../model/errors.js";
import type { TracePart } from "../model/span.js";
import { label } from "../store/db.js";
import type { StoredTrace } from "../store/spans.js";

export const UNKNOWN_AGENT = "unknown";

export interface RunPart extends TracePart {
  /** Why the trace's spans could not be put together. */
  unreadable?: string;
}

/** A trace's parts, under the names that the store knows them by. One odd trace must not hold up the others. */
export function partsOf({ traceId, spans, linked }: StoredTrace): RunPart[] {
  try {
    return splitTrace(spans, linked).map((part) => ({ ...part, name: label(part.name), agent: label(part.agent) }));
  } catch (error) {
    const unreadable = `The spans of trace ${traceId} could not be put together: ${messageOf(error)}.`;
    return [{ ...emptyPart(traceId, spans[0]?.startMs ?? 0), unreadable }];
  }
}

/** Stands for a trace of which no agent span has come. */
export function emptyPart(traceId: string, atMs: number): RunPart {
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
