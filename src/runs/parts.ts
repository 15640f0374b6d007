import { splitTrace } from "../intake/trace.js";
import { messageOf } from "../model/errors.js";
import type { TracePart } from "../model/span.js";
import { label } from "../store/db.js";
import type { StoredTrace } from "../store/spans.js";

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
