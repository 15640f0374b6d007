// Intervals. Postgres keeps months, days and time apart, and ranks them as if a month had 30 days of 24 hours.
import type { ColumnType } from "../../model/column-type.js";
import { type Kind, order } from "./kind.js";
import { Exact } from "./numbers.js";
import { DAY, isInfinite, microsOfClock, readInfinity, readTime, roundMicros, SECOND } from "./times.js";

export interface Interval {
  months: bigint;
  days: bigint;
  micros: bigint;
}

const MONTH = 30n * DAY;
const ZERO: Interval = { months: 0n, days: 0n, micros: 0n };

const UNITS = new Map(
  Object.entries<Partial<Interval>>({
    "us usec usecs microsecond microseconds": { micros: 1n },
    "ms msec msecs millisecond milliseconds": { micros: 1000n },
    "s sec secs second seconds": { micros: SECOND },
    "m min mins minute minutes": { micros: 60n * SECOND },
    "h hr hrs hour hours": { micros: 3600n * SECOND },
    "d day days": { days: 1n },
    "w week weeks": { days: 7n },
    "mon mons month months": { months: 1n },
    "y yr yrs year years": { months: 12n },
    "decade decades": { months: 120n },
    "century centuries": { months: 1200n },
  }).flatMap(([names, unit]) => names.split(" ").map((name) => [name, { ...ZERO, ...unit }] as const)),
);

const NUMBER = String.raw`[+-]?(?:\d+\.?\d*|\.\d+)`;
const BARE = new RegExp(`^${NUMBER}$`);
const ISO_UNITS = ["y", "mon", "w", "d", "h", "m", "s"];
const isoPart = (letter: string): string => `(?:(${NUMBER})${letter})?`;
const ISO = new RegExp(`^p(?=.)${[..."ymwd"].map(isoPart).join("")}(?:t${[..."hms"].map(isoPart).join("")})?$`);
const PART = new RegExp(
  String.raw` *(?:([+-]?)(\d+):([0-5]?\d)(?::([0-5]?\d)(\.\d+)?)?|([+-]?)(\d+)-(\d+)|(${NUMBER})(?: *([a-z]+)| (?=[+-]?\d+:)))(?![.:-]),?`,
  "gy",
);

export function spanOf({ months, days, micros }: Interval): bigint {
  return months * MONTH + days * DAY + micros;
}

export function addIntervals(a: Interval, b: Interval, times = 1n): Interval {
  return { months: a.months + b.months * times, days: a.days + b.days * times, micros: a.micros + b.micros * times };
}

export function multiplyInterval(interval: Interval, times: bigint): Interval {
  return addIntervals(ZERO, interval, times);
}

export function intervalText({ months, days, micros }: Interval): string {
  return `${months} mons ${days} days ${new Exact(String(micros)).div(1e6).toFixed()} secs`;
}

/** A fraction spills into the smaller fields. Where it would have to be rounded, versions of Postgres differ. */
function amountOf(count: string, unitName: string): Interval | undefined {
  const unit = UNITS.get(unitName);
  if (!unit) return undefined;
  const span = new Exact(count).times(String(spanOf(unit)));
  if (!span.isInteger()) return undefined;
  const whole = BigInt(span.toFixed());
  if (unit.months > 1n && whole % MONTH !== 0n) return undefined;
  const months = unit.months ? whole / MONTH : 0n;
  const days = unit.micros ? 0n : (whole - months * MONTH) / DAY;
  return { months, days, micros: whole - months * MONTH - days * DAY };
}

function total(parts: (Interval | undefined)[]): Interval | undefined {
  return parts.reduce((sum, part) => sum && part && addIntervals(sum, part), ZERO);
}

function readPart(part: string[]): Interval | undefined {
  const [, sign, hours, minutes, seconds, fraction, yearSign, years, months, count = "", unit = "d"] = part;
  if (hours) return { ...ZERO, micros: microsOfClock(hours, minutes, seconds, fraction) * (sign === "-" ? -1n : 1n) };
  return years
    ? total([amountOf(yearSign + years, "y"), amountOf(`${yearSign}${months}`, "mon")])
    : amountOf(count, unit);
}

function readInterval(text: string): Interval | undefined {
  const infinity = readInfinity(text);
  if (infinity) return { ...ZERO, micros: infinity };
  if (BARE.test(text)) return amountOf(new Exact(text).toFixed(6), "s");
  const iso = ISO.exec(text);
  if (iso) return total(ISO_UNITS.map((unit, place) => amountOf(iso[place + 1] ?? "0", unit)));
  const body = text.replace(/^@| ago$/g, "");
  const parts = [...body.matchAll(PART)];
  if (parts.length === 0 || parts.map(([part]) => part).join("") !== body) return undefined;
  const sum = total(parts.map(readPart));
  return sum && text.endsWith(" ago") ? multiplyInterval(sum, -1n) : sum;
}

/** Drops the fields below a unit. */
function truncated({ months, days, micros }: Interval, unit: Interval): Interval {
  if (unit.months) return { ...ZERO, months: months - (months % unit.months) };
  return { months, days, micros: unit.days ? 0n : micros - (micros % unit.micros) };
}

export function intervalKind({ name, scale = 6, unit }: ColumnType): Kind<Interval> {
  return {
    name,
    family: "other",
    precedence: 2,
    read: (value) => readTime(typeof value === "number" ? new Exact(value).toFixed() : value, readInterval),
    key: (value) => String(spanOf(value)),
    compare: (a, b) => order(spanOf(a), spanOf(b)),
    store(value) {
      if (isInfinite(value.micros)) return value;
      const smallest = UNITS.get(unit ?? "");
      if (!smallest) return { ...value, micros: roundMicros(value.micros, scale) };
      return truncated(value, smallest);
    },
    number: (value) =>
      isInfinite(value.micros) ? new Exact(Number(value.micros) * Infinity) : new Exact(String(spanOf(value))).div(1e6),
  };
}
