// Ranges and multiranges.
import type { Decimal } from "decimal.js";
import { compareLists, type Kind, type Reading, readAll, spelling } from "./kind.js";
import { DAY, isInfinite } from "./times.js";

/** A place just below (-1) or just above (1) a value. With no value, it is below or above them all. */
interface Bound {
  value?: unknown;
  side: -1 | 1;
}

type Range = [lower: Bound, upper: Bound];

const BOUND = String.raw`((?:"(?:[^"\\]|\\.)*"|[^"\\,()[\]])*)`;
const RANGE = String.raw`empty|([[(])${BOUND},${BOUND}([\])])`;
const ONE_RANGE = new RegExp(`^(?:${RANGE})$`, "is");
const EACH_RANGE = new RegExp(RANGE, "gis");
const MAX_LENGTH = 10_000;

/** The value after another, in the ranges that Postgres rewrites as `[a,b)`. Infinity has none. */
function successor(name: string): ((value: unknown) => unknown) | undefined {
  if (/^int[48](multi)?range$/.test(name)) return (value) => (value as Decimal).plus(1);
  if (/^date(multi)?range$/.test(name)) return (day) => (isInfinite(day as bigint) ? undefined : (day as bigint) + DAY);
  return undefined;
}

/** A value is a list of ranges in order, with gaps between them. A plain range is a list of one, or of none. */
export function rangeKind(name: string, bounds: Kind, multirange: boolean): Kind<Range[]> {
  const next = successor(name);

  function compareBounds(a: Bound, b: Bound): number | undefined {
    if (a.value === undefined || b.value === undefined)
      return (a.value === undefined ? a.side : 0) - (b.value === undefined ? b.side : 0);
    const order = bounds.compare?.(a.value, b.value);
    return order === 0 ? a.side - b.side : order;
  }

  function readBound(text: string, end: Bound["side"], inclusive: boolean): Reading<Bound> {
    if (text === "") return { side: end };
    const value = bounds.read(text.replace(/^"(.*)"$/s, "$1").replace(/\\(.)|"(")/gs, "$1$2"));
    if (value === null || value === undefined) return value;
    const side = inclusive ? end : (-end as Bound["side"]);
    const following = side === 1 ? next?.(value) : undefined;
    return following === undefined ? { value, side } : { value: following, side: -1 };
  }

  function readRange([, open, lower = "", upper = "", close]: string[]): Reading<Range[]> {
    if (!open) return [];
    const range = readAll([readBound(lower, -1, open === "["), readBound(upper, 1, close === "]")]) as Reading<Range>;
    if (!range) return range;
    const order = compareBounds(...range);
    return order === undefined ? undefined : order < 0 ? [range] : [];
  }

  function merged(ranges: Range[]): Reading<Range[]> {
    let certain = true;
    const compare = (a: Bound, b: Bound): number => {
      const order = compareBounds(a, b);
      certain &&= order !== undefined;
      return order ?? 0;
    };
    const result: Range[] = [];
    for (const [lower, upper] of ranges.sort(([a], [b]) => compare(a, b))) {
      const last = result.at(-1);
      if (!last || compare(lower, last[1]) > 0) result.push([lower, upper]);
      else if (compare(upper, last[1]) > 0) last[1] = upper;
    }
    return certain ? result : undefined;
  }

  return {
    name,
    family: "other",
    read(value) {
      const text = spelling(value);
      if (text.length > MAX_LENGTH) return undefined;
      if (!multirange) {
        const parts = ONE_RANGE.exec(text);
        return parts ? readRange(parts) : undefined;
      }
      if (!/^\{[\s,]*\}$/.test(text.replace(EACH_RANGE, ""))) return undefined;
      const ranges = readAll([...text.matchAll(EACH_RANGE)].map(readRange));
      return ranges && merged(ranges.flat());
    },
    key: (ranges) =>
      JSON.stringify(ranges.flat().map(({ value, side }) => [value === undefined ? null : bounds.key(value), side])),
    vague: (ranges) => ranges.flat().some(({ value }) => value !== undefined && bounds.vague?.(value)),
    compare: (a, b) => compareLists(a.flat(), b.flat(), compareBounds),
  };
}
