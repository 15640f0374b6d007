// Dates, timestamps and times of day, in microseconds.
import type { Json } from "../../lib/json.js";
import type { ColumnType } from "../../model/column-type.js";
import { type Kind, order, type Reading, spelling } from "./kind.js";
import { Exact } from "./numbers.js";

export const SECOND = 1_000_000n;
export const DAY = 86_400n * SECOND;
/** Beyond every time and interval that Postgres can hold. */
export const INFINITY = 1n << 80n;
/** Postgres counts from 2000, and so rounds away from it. */
const POSTGRES_EPOCH = 10_957n * DAY;
const DAYS_IN_400_YEARS = 146_097;
const MAX_LENGTH = 160;

const MONTHS = "january february march april may june july august september october november december".split(" ");
const WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?";
const DATES = [
  /^(?<year>\d{4,7})([-/])(?<month>\d\d?)\2(?<day>\d\d?)/,
  /^(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)/,
  new RegExp(`^${WEEKDAY}(?<month>[a-z]{3,9}) (?<day>\\d\\d?),? (?<year>\\d{4})`),
  new RegExp(`^${WEEKDAY}(?<day>\\d\\d?)[ -](?<month>[a-z]{3,9})[ -](?<year>\\d{4})`),
];
const CLOCK = /^(?:(\d\d?):(\d\d?)(?::(\d\d?)(\.\d+)?)?|(\d\d)(\d\d)(?:(\d\d)(\.\d+)?)?)(?: ?([ap])m)?/;
const ZONE = /^ ?(?:z|utc|gmt|([+-])(\d\d?)(?::(\d\d)(?::(\d\d))?)?|([+-])(\d\d)(\d\d))$/;

interface Clock {
  micros: bigint;
  /** East of UTC. */
  offset?: bigint;
}

export function readInfinity(text: string): bigint | undefined {
  return /^[+-]?infinity$/.test(text) ? (text.startsWith("-") ? -INFINITY : INFINITY) : undefined;
}

export function isInfinite(micros: bigint): boolean {
  return micros >= INFINITY || micros <= -INFINITY;
}

/** Half away from zero. */
export function roundMicros(micros: bigint, scale: number): bigint {
  const unit = 10n ** BigInt(6 - scale);
  return isInfinite(micros) ? micros : ((micros + (micros < 0n ? -unit : unit) / 2n) / unit) * unit;
}

export function microsOfClock(hours = "0", minutes = "0", seconds = "0", fraction = "0"): bigint {
  // As C's rint, which takes a tie to the even side.
  const micros = new Exact(Number(fraction) * 1e6).toDecimalPlaces(0, Exact.ROUND_HALF_EVEN).toFixed();
  return ((BigInt(hours) * 60n + BigInt(minutes)) * 60n + BigInt(seconds)) * SECOND + BigInt(micros);
}

function readClock(text: string): Clock | undefined {
  const parts = CLOCK.exec(text);
  if (!parts) return undefined;
  const [hours = "", minutes, seconds = "0", fraction] = parts[1] ? parts.slice(1, 5) : parts.slice(5, 9);
  const half = parts[9];
  if (Number(minutes) > 59 || Number(seconds) > 60 || (half && Number(hours) > 12)) return undefined;
  const hour = half ? (Number(hours) % 12) + (half === "p" ? 12 : 0) : hours;
  const micros = microsOfClock(String(hour), minutes, seconds, fraction);
  if (micros > DAY) return undefined;
  const rest = text.slice(parts[0].length);
  if (rest === "") return { micros };
  const zone = ZONE.exec(rest);
  if (!zone) return undefined;
  const [sign, ...amount] = zone[1] ? zone.slice(1, 5) : zone.slice(5);
  return { micros, offset: microsOfClock(...amount) * (sign === "-" ? -1n : 1n) };
}

/** JavaScript's dates end before Postgres's do, but the calendar repeats every 400 years. */
function midnightOf(year: number, month: number, day: number): bigint | undefined {
  const cycles = Math.floor((year - 2000) / 400);
  const date = new Date(Date.UTC(year - cycles * 400, month - 1, day));
  if (date.getUTCMonth() !== month - 1 || date.getUTCDate() !== day) return undefined;
  return BigInt(date.getTime() / 86_400_000 + cycles * DAYS_IN_400_YEARS) * DAY;
}

function readMoment(text: string): (Clock & { midnight: bigint }) | undefined {
  const special = text === "epoch" ? 0n : readInfinity(text);
  if (special !== undefined) return { midnight: special, micros: 0n };
  for (const pattern of DATES) {
    const parts = pattern.exec(text);
    if (!parts) continue;
    const { year, month = "", day } = parts.groups as Record<string, string>;
    const [, clockText, bc] = /^(?:[t ](.+?))??( bc)?$/.exec(text.slice(parts[0].length)) ?? [undefined, "?"];
    const clock = clockText === undefined ? { micros: 0n } : readClock(clockText);
    const number = Number(month) || MONTHS.findIndex((name) => name === month || name.slice(0, 3) === month) + 1;
    const midnight = midnightOf(bc ? 1 - Number(year) : Number(year), number, Number(day));
    return clock && midnight !== undefined ? { ...clock, midnight } : undefined;
  }
  return undefined;
}

/** Postgres reads many more spellings than these, but each has a digit or is one of a few words. */
export function readTime<T>(value: NonNullable<Json>, read: (text: string) => T | undefined): Reading<T> {
  const text = spelling(value).toLowerCase();
  const time = text.length > MAX_LENGTH ? undefined : read(text);
  return time ?? (/\d|now|today|tomorrow|yesterday|allballs|epoch|infinity/.test(text) ? undefined : null);
}

/** `date`, `timestamp` and `timestamptz`. The first two pass over an offset, as Postgres does. */
export function instantKind({ name, scale }: ColumnType): Kind<bigint> {
  const read = (text: string): bigint | undefined => {
    const moment = readMoment(text);
    if (!moment || name === "date") return moment?.midnight;
    return moment.midnight + moment.micros - (name === "timestamptz" ? (moment.offset ?? 0n) : 0n);
  };
  return {
    name,
    family: "time",
    precedence: ["date", "timestamp", "timestamptz"].indexOf(name),
    read: (value) => readTime(value, read),
    key: String,
    compare: order,
    store:
      scale === undefined
        ? undefined
        : (micros) => (isInfinite(micros) ? micros : roundMicros(micros - POSTGRES_EPOCH, scale) + POSTGRES_EPOCH),
  };
}

/** `time` and `timetz`. A number is seconds since midnight, which is what arithmetic on a time gives. */
export function clockKind({ name, scale = 6 }: ColumnType): Kind<Required<Clock>> {
  const zoned = name === "timetz";
  const read = (text: string): Required<Clock> | undefined => {
    const clock = readClock(text) ?? (/^\d{4}-\d\d-\d\d[ t]/.test(text) ? readMoment(text) : undefined);
    // With no offset, a timetz takes that of the session that wrote it.
    if (!clock || (zoned && clock.offset === undefined)) return undefined;
    return { micros: clock.micros, offset: zoned ? (clock.offset as bigint) : 0n };
  };
  return {
    name,
    family: "other",
    precedence: Number(zoned),
    read(value) {
      if (typeof value !== "number" || zoned) return readTime(value, read);
      return { micros: ((BigInt(Math.round(value * 1e6)) % DAY) + DAY) % DAY, offset: 0n };
    },
    key: ({ micros, offset }) => `${micros} ${offset}`,
    compare: (a, b) => order(a.micros - a.offset, b.micros - b.offset) || order(b.offset, a.offset),
    store: ({ micros, offset }) => ({ micros: roundMicros(micros, scale), offset }),
    number: zoned ? undefined : ({ micros }) => new Exact(String(micros)).div(1e6),
  };
}
