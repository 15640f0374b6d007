// Which rollups add up to a period, and which parts of it have to be counted from the runs themselves.

const MINUTE_MS = 60_000;
/** The trigger on `runs` has the same width. */
export const SLICE_MS = 2 * MINUTE_MS;
export const HALF_HOUR_MS = 30 * MINUTE_MS;
/** Narrowest first. Each divides the next, and all begin at the epoch. */
export const WIDTHS_MS = [SLICE_MS, HALF_HOUR_MS, 240 * MINUTE_MS, 1440 * MINUTE_MS];

/** It holds its start, and not its end. Either may be infinite. */
export interface Interval {
  fromMs: number;
  toMs: number;
}

export interface Cover {
  rolledUp: (Interval & { widthMs: number })[];
  direct: Interval[];
}

export interface RollupState {
  closedBeforeMs: number;
  /** The starts of the stale slices, in order. */
  staleMs: number[];
}

/** Uses the widest rollups that hold no stale slice, up to `maxWidthMs`. */
export function coverOf(period: Interval, { closedBeforeMs, staleMs }: RollupState, maxWidthMs = Infinity): Cover {
  const cover: Cover = { rolledUp: [], direct: [] };

  function add(fromMs: number, toMs: number, widthsMs: number[]): void {
    if (fromMs >= toMs) return;
    const [widthMs, ...narrower] = widthsMs;
    if (widthMs === undefined) {
      const last = cover.direct.at(-1);
      if (last?.toMs === fromMs) last.toMs = toMs;
      else cover.direct.push({ fromMs, toMs });
      return;
    }
    const whole = { fromMs: Math.ceil(fromMs / widthMs) * widthMs, toMs: Math.floor(toMs / widthMs) * widthMs };
    if (whole.fromMs >= whole.toMs) {
      add(fromMs, toMs, narrower);
      return;
    }
    add(fromMs, whole.fromMs, narrower);
    cover.rolledUp.push({ ...whole, widthMs });
    add(whole.toMs, toMs, narrower);
  }

  const usableMs = WIDTHS_MS.filter((widthMs) => widthMs <= maxWidthMs).reverse();
  const unusable = [
    ...staleMs.filter((ms) => ms < closedBeforeMs).map((ms) => [ms, ms + SLICE_MS]),
    [closedBeforeMs, Infinity],
  ];
  const within = (ms: number): number => Math.min(Math.max(ms, period.fromMs), period.toMs);
  let reachedMs = period.fromMs;
  for (const [fromMs, toMs] of unusable.map((ends) => ends.map(within) as [number, number])) {
    add(reachedMs, fromMs, usableMs);
    add(fromMs, toMs, []);
    reachedMs = toMs;
  }
  return cover;
}
