// What gathering has read, kept for the judge on the same node. The store stays the truth: parts are used only where
// it holds exactly the spans that they were made of.

import { LRUCache } from "lru-cache";
import type { SpansSize } from "../evidence/spans.js";
import { heapBytes } from "../evidence/weight.js";
import type { Scope } from "../model/scope.js";
import type { TracePart } from "../model/span.js";
import type { RunSize } from "./sql/sizes.js";

const MAX_BYTES = 4 * 1024 * 1024;
/** By then another node has judged the run, or it waits for something. */
const KEEP_MS = 10_000;

export class Gathered {
  private readonly traces = new LRUCache<string, { part: TracePart; size: SpansSize }>({
    maxSize: MAX_BYTES,
    ttl: KEEP_MS,
    ttlAutopurge: true,
  });

  /** For a trace that is one part. When it is full, the older ones stay, as the judge needs those first. */
  keep(scope: Scope, part: TracePart, size: SpansSize): void {
    const bytes = heapBytes(size);
    if (this.traces.calculatedSize + bytes <= MAX_BYTES)
      this.traces.set(`${scope} ${part.traceId}`, { part, size }, { size: bytes });
  }

  /** The part of a run that is one whole trace. */
  take(scope: Scope, { traceIds, shares, spans, lastSpanAtMs }: RunSize): TracePart | undefined {
    const key = `${scope} ${traceIds[0]}`;
    const { part, size } = this.traces.get(key) ?? {};
    this.traces.delete(key);
    const isSame = traceIds.length === 1 && shares.length === 0 && size?.spans === spans;
    return isSame && size.lastSpanAtMs === lastSpanAtMs ? part : undefined;
  }
}
