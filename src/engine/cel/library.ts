// The built-in functions. `f(x, y)` may also be written `x.f(y)`.
import { RE2JS } from "@bufbuild/re2";
import { Decimal } from "decimal.js";
import { messageOf } from "../../lib/errors.js";
import { isRow, type Json } from "../../lib/json.js";
import { fingerprint, holdsRedacted, isNumeric, isRedacted, REDACTED, sameItems } from "./equality.js";
import { RuleError } from "./halt.js";
import { asDecimal, asInteger, asList, asMap, asMicros, asText, fromDecimal, mismatch } from "./operands.js";
import { add, compare, divide, isAmong, isNear, secondsBetween } from "./operators.js";
import { itemShape, type Shape } from "./scope.js";
import { timeText } from "./time.js";

const MAX_RANGE = 10_000;
const MAX_TEXT_LENGTH = 1 << 20;
const MAX_PATTERNS = 500;
const SECONDS: Record<string, number> = { d: 86_400, h: 3600, m: 60, s: 1, ms: 0.001, us: 0.000001 };

export interface Builtin {
  arity: [least: number, most: number];
  call(...args: Json[]): Json;
  /** Takes the same time whatever the size of its arguments. */
  cheap?: boolean;
  shape?(first: Shape): Shape;
}

type Call = Builtin["call"];

/** Takes null like any other value. */
function total(call: Call, least = call.length, most = least): Builtin {
  return { arity: [least, most], call };
}

/** Gives null when an argument is null. */
function strict(call: Call, least = call.length, most = least): Builtin {
  return total((...args) => (args.includes(null) ? null : call(...args)), least, most);
}

function rounding(mode: Decimal.Rounding): Builtin {
  return strict((value, places = 0) => fromDecimal(asDecimal(value).toDecimalPlaces(asInteger(places), mode)), 1, 2);
}

function extreme(sign: number): Builtin {
  const pick = (best: Json, item: Json): Json => (best === null || sign * compare(item, best) > 0 ? item : best);
  return total((...args) => present(args.flat()).reduce(pick, null), 1, Infinity);
}

function inSeconds(unit: string): Builtin {
  return strict((count) => fromDecimal(asDecimal(count).times(SECONDS[unit] as number)));
}

function present(items: Json[]): Json[] {
  return items.filter((item) => item !== null);
}

function distinct(list: Json): Json[] {
  const items = asList(list);
  if (new Set(present(items).map(holdsRedacted)).size > 1) throw REDACTED;
  return [...new Map(items.map((item) => [fingerprint(item), item])).values()];
}

export function sum(list: Json): Json {
  const numbers = present(asList(list));
  for (const item of numbers) if (!isNumeric(item)) throw mismatch(item, "a number");
  return numbers.reduce(add, 0);
}

/** Nulls come first. */
export function byRank(a: Json, b: Json): number {
  return a === null || b === null ? Number(b === null) - Number(a === null) : compare(a, b);
}

function size(value: Json): number {
  if (typeof value === "string") return [...asText(value)].length;
  return isRow(value) ? Object.keys(value).length : asList(value).length;
}

function join(parts: string[], between: string): string {
  if (parts.length * between.length > MAX_TEXT_LENGTH) throw new RuleError("a text is too long");
  return parts.join(between);
}

const patterns = new Map<string, RE2JS>();

export function patternOf(source: string): RE2JS {
  if (patterns.size > MAX_PATTERNS) patterns.clear();
  try {
    const pattern = patterns.get(source) ?? new RE2JS(source);
    patterns.set(source, pattern);
    return pattern;
  } catch (error) {
    throw new RuleError(messageOf(error));
  }
}

function duration(text: Json): Json {
  const parts = [...asText(text).matchAll(/(\d+(?:\.\d+)?)(ms|us|d|h|m|s)/gy)];
  if (parts.length === 0 || parts.map(([part]) => part).join("") !== text)
    throw mismatch(text, 'a duration such as "1h30m"');
  return sum(
    parts.map(([, count, unit]) => fromDecimal(asDecimal(Number(count)).times(SECONDS[unit as string] as number))),
  );
}

function dateOf(time: Json): string {
  return timeText(asMicros(time)).slice(0, 10);
}

function addMonths(time: Json, months: Json): string {
  const text = timeText(asMicros(time));
  const [year, month, day] = text.slice(0, 10).split("-").map(Number) as [number, number, number];
  const end = new Date(Date.UTC(year, month + asInteger(months), 0));
  end.setUTCDate(Math.min(day, end.getUTCDate()));
  return end.toISOString().slice(0, 10) + (asText(time).length > 10 ? text.slice(10) : "");
}

function range(count: Json): number[] {
  if (asInteger(count) > MAX_RANGE) throw new RuleError(`range() stops at ${MAX_RANGE}`);
  return Array.from({ length: asInteger(count) }, (_, index) => index);
}

function keep(map: Json, wanted: (name: string, value: Json) => boolean): Json {
  return Object.fromEntries(Object.entries(asMap(map)).filter(([name, value]) => wanted(name, value)));
}

const same = (shape: Shape): Shape => shape;
const number = strict((value) =>
  fromDecimal(asDecimal(typeof value === "string" ? value.replace(/^0+(?=\d)/, "") : value)),
);

export const LIBRARY = new Map<string, Builtin>(
  Object.entries({
    coalesce: {
      ...total((...args) => args.find((value) => value !== null) ?? null, 2, Infinity),
      cheap: true,
      shape: same,
    },

    size: { ...total(size), cheap: true },
    first: { ...total((list) => asList(list)[0] ?? null), cheap: true, shape: itemShape },
    last: { ...total((list) => asList(list).at(-1) ?? null), cheap: true, shape: itemShape },
    sum: total(sum),
    min: extreme(-1),
    max: extreme(1),
    distinct: { ...total(distinct), shape: same },
    allDistinct: total((list) => distinct(list).length === asList(list).length),
    flatten: { ...total((list) => asList(list).flatMap(asList)), shape: itemShape },
    sort: total((list) => asList(list).toSorted(byRank)),
    sameItems: total((a, b) => sameItems(asList(a), asList(b))),
    indexOf: total((list, item) => asList(list).findIndex((other) => isAmong(item, [other]))),
    range: strict(range),

    keys: total((map) => Object.keys(asMap(map)).sort()),
    given: total((map) => keep(map, (_, value) => value !== null)),
    pick: total((map, ...names) => keep(map, (name) => names.flat().includes(name)), 2, Infinity),
    omit: total((map, ...names) => keep(map, (name) => !names.flat().includes(name)), 2, Infinity),
    merge: total((...maps) => Object.fromEntries(maps.flatMap((map) => Object.entries(asMap(map)))), 2, Infinity),

    number,
    double: number,
    int: strict((value) => fromDecimal(asDecimal(number.call(value)).trunc())),
    isNumber: total((value) => (isRedacted(value) ? asDecimal(value).isFinite() : isNumeric(value))),
    abs: strict((value) => fromDecimal(asDecimal(value).abs())),
    round: rounding(Decimal.ROUND_HALF_UP),
    roundEven: rounding(Decimal.ROUND_HALF_EVEN),
    floor: rounding(Decimal.ROUND_FLOOR),
    ceil: rounding(Decimal.ROUND_CEIL),
    near: total((a, b, tolerance = 0.01) => isNear(a, b, tolerance), 2, 3),

    string: strict(asText),
    lower: strict((text) => asText(text).toLowerCase()),
    upper: strict((text) => asText(text).toUpperCase()),
    trim: strict((text) => asText(text).trim()),
    sameText: strict((a, b) => asText(a) === asText(b)),
    startsWith: strict((text, part) => asText(text).startsWith(asText(part))),
    endsWith: strict((text, part) => asText(text).endsWith(asText(part))),
    contains: strict((text, part) => asText(text).includes(asText(part))),
    matches: strict((text, pattern) => patternOf(asText(pattern)).test(asText(text))),
    substring: strict(
      (text, from, to = MAX_TEXT_LENGTH) => [...asText(text)].slice(asInteger(from), asInteger(to)).join(""),
      2,
      3,
    ),
    replace: strict((text, part, by) => join(asText(text).split(asText(part)), asText(by))),
    split: strict((text, between) => asText(text).split(asText(between))),
    join: strict((list, between = "") => join(present(asList(list)).map(asText), asText(between)), 1, 2),

    timestamp: strict((time) => timeText(asMicros(time))),
    date: strict(dateOf),
    duration: strict(duration),
    days: inSeconds("d"),
    hours: inSeconds("h"),
    minutes: inSeconds("m"),
    daysBetween: strict((from, to) => divide(secondsBetween(dateOf(from), dateOf(to)), 86_400)),
    hoursBetween: strict((from, to) => divide(secondsBetween(from, to), 3600)),
    addMonths: strict(addMonths),
    dayOfWeek: strict((time) => new Date(dateOf(time)).getUTCDay() || 7),
  }),
);
