import { groupBy } from "../lib/group.js";
import type { Span } from "../model/span.js";

/** The spans of one trace that have arrived. A parent may be missing. */
export interface Tree {
  /** In start order. */
  spans: Span[];
  parentOf(span: Span): Span | undefined;
  /** For every span, the value of the nearest span that has one: itself or an ancestor. */
  inherit<T>(own: (span: Span) => T | undefined): Map<Span, T | undefined>;
}

export function byStart(a: Span, b: Span): number {
  return a.startMs - b.startMs || a.endMs - b.endMs || (a.spanId < b.spanId ? -1 : 1);
}

export function treeOf(arrived: Span[]): Tree {
  const byId = new Map(arrived.map((span) => [span.spanId, span]));
  const spans = arrived.toSorted(byStart);
  const stoodFor = new Map(spans.flatMap((span) => (span.standInId ? [[span.standInId, span]] : [])));
  const parentOf = ({ spanId, parentId = "" }: Span): Span | undefined =>
    stoodFor.get(spanId) ?? stoodFor.get(parentId) ?? byId.get(parentId);

  function inherit<T>(own: (span: Span) => T | undefined): Map<Span, T | undefined> {
    const values = new Map<Span, T | undefined>();
    for (const start of spans) {
      const path: Span[] = [];
      let value: T | undefined;
      for (let span: Span | undefined = start; span && value === undefined; span = parentOf(span)) {
        if (values.has(span)) {
          value = values.get(span);
          break;
        }
        // Noted at once, so that parents that form a loop end the walk.
        values.set(span, undefined);
        path.push(span);
        value = own(span);
      }
      for (const span of path) values.set(span, value);
    }
    return values;
  }
  return { spans, parentOf, inherit };
}

/** Instrumentations read their clocks apart from each other, some to the whole millisecond. */
export const CLOCK_SLACK_MS = 10;

/** How many spans that do not fit are tried for one span. It keeps the work linear where thousands look alike. */
export const MAX_CANDIDATES = 200;

export function encloses(outer: Span, inner: Span): boolean {
  return outer.startMs - CLOCK_SLACK_MS <= inner.startMs && inner.endMs <= outer.endMs + CLOCK_SLACK_MS;
}

/** Groups the items that have a key. */
export function groupKnown<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key | undefined): Map<Key, T[]> {
  const groups = groupBy(items, keyOf);
  groups.delete(undefined);
  return groups as Map<Key, T[]>;
}

/** How many items pass a test, in a list where all those that pass come first. */
export function countLeading<T>(sorted: T[], passes: (item: T) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(sorted[middle] as T)) low = middle + 1;
    else high = middle;
  }
  return low;
}
