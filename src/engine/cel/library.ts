// The built-in functions. `f(x, y)` may also be written `x.f(y)`.
import { RE2JS } from "@bufbuild/re2";
import { Decimal } from "decimal.js";
import { messageOf } from "../../lib/errors.js";
import { isRow, type Json } from "../../lib/json.js";
import { bare } from "../values/typed.js";
import { add, quotient, secondsBetween } from "./arithmetic.js";
import { equalityKeys, holdsRedacted, isNumeric, isRedacted, REDACTED, sameItems } from "./equality.js";
import { RuleError } from "./halt.js";
import {
  asDecimal,
  asInteger,
  asList,
  asMap,
  asMicros,
  asText,
  fromDecimal,
  mismatch,
  operand,
  timeIn,
} from "./operands.js";
import { alike, compare, isAmong, isNear } from "./operators.js";
import { itemShape, type Shape } from "./scope.js";
import { monthsLater, timeText } from "./time.js";

const MAX_RANGE = 10_000;
const MAX_PAIRED = 500;
const MAX_TEXT_LENGTH = 1 << 20;
const MAX_PATTERNS = 500;
const SECONDS: Record<string, number> = { d: 86_400, h: 3600, m: 60, s: 1, ms: 0.001, us: 1e-6, ns: 1e-9 };

export interface Builtin {
  arity: [least: number, most: number];
  call(...args: Json[]): Json;
  /** Takes the same time whatever the size of its arguments. */
  cheap?: boolean;
  /** Its result is a time, whatever it is compared with. */
  time?: boolean;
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
  return total((...args) => alike(present(args.flat())).reduce(pick, null), 1, Infinity);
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
  return [...new Map(equalityKeys(items).map((key, place) => [key, items[place] as Json])).values()];
}

export function sum(list: Json): Json {
  const numbers = present(asList(list));
  for (const item of numbers) if (!isNumeric(operand(item))) throw mismatch(item, "a number");
  return numbers.reduce(add, 0);
}

/** Nulls come first. */
export function byRank(a: Json, b: Json): number {
  return a === null || b === null ? Number(b === null) - Number(a === null) : compare(a, b);
}

function size(value: Json): number {
  if (typeof bare(value) === "string") return [...asText(value)].length;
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

function duration(value: Json): Json {
  const [, sign, text = ""] = /^([+-]?)(.*)$/s.exec(asText(value)) ?? [];
  if (text === "0") return 0;
  const parts = [...text.matchAll(/(\d+(?:\.\d*)?|\.\d+)(ms|us|ns|d|h|m|s)/gy)];
  if (parts.length === 0 || parts.map(([part]) => part).join("") !== text)
    throw mismatch(value, 'a duration such as "1h30m"');
  return sum(
    parts.map(([, count, unit = ""]) =>
      fromDecimal(asDecimal(Number(`${sign}${count}`)).times(SECONDS[unit] as number)),
    ),
  );
}

function dateOf(time: Json): string {
  return timeText(asMicros(time)).slice(0, 10);
}

function addMonths(time: Json, months: Json): string {
  const text = timeText(monthsLater(asMicros(time), asInteger(months)));
  return asText(time).length > 10 ? text : text.slice(0, 10);
}

function pairs(list: Json): Json[] {
  const items = asList(list);
  if (items.length > MAX_PAIRED) throw new RuleError(`pairs() takes at most ${MAX_PAIRED} items`);
  return items.flatMap((first, place) => items.slice(place + 1).map((second) => ({ first, second })));
}

function range(count: Json): number[] {
  if (asInteger(count) > MAX_RANGE) throw new RuleError(`range() stops at ${MAX_RANGE}`);
  return Array.from({ length: asInteger(count) }, (_, index) => index);
}

function keep(map: Json, wanted: (name: string, value: Json) => boolean): Json {
  return Object.fromEntries(Object.entries(asMap(map)).filter(([name, value]) => wanted(name, value)));
}

const same = (shape: Shape): Shape => shape;
const SPELT_NUMBER = /^[+-]?(\d{1,999}(\.\d{0,999})?|\.\d{1,999})(e[+-]?\d{1,4})?$/i;
const number = strict((given) => {
  const value = operand(given);
  return fromDecimal(typeof value === "string" && SPELT_NUMBER.test(value) ? new Decimal(value) : asDecimal(value));
});

/** A time gives its seconds since 1970. */
function whole(value: Json): Json {
  if (timeIn(value) === undefined) return fromDecimal(asDecimal(number.call(value)).trunc());
  return fromDecimal(secondsBetween("1970-01-01", value).floor());
}

function truth(value: Json): boolean {
  if (!/^(1|t|true|0|f|false)$/i.test(asText(value))) throw mismatch(value, "true or false");
  return /^[1t]/i.test(asText(value));
}

/** A rule file may define a function of one of these names, and then means its own. */
export const OVERRIDABLE = new Map<string, Builtin>(
  Object.entries({
    pairs: {
      ...total(pairs),
      shape: (list) => ({ listOf: { fields: { first: itemShape(list), second: itemShape(list) } } }),
    },
    bool: strict(truth),
    dyn: { ...total((value) => value), cheap: true, shape: same },
    hasValue: { ...total((value) => value !== null), cheap: true },
    orValue: { ...total((value, otherwise) => value ?? otherwise), cheap: true, shape: same },
  } satisfies Record<string, Builtin>),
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
    sort: total((list) => alike(asList(list)).toSorted(byRank)),
    sameItems: total((a, b) => sameItems(asList(a), asList(b))),
    indexOf: total((list, item) => asList(list).findIndex((other) => isAmong(item, [other]))),
    range: strict(range),

    keys: total((map) => Object.keys(asMap(map)).sort()),
    given: total((map) => keep(map, (_, value) => value !== null)),
    pick: total((map, ...names) => keep(map, (name) => names.flat().map(bare).includes(name)), 2, Infinity),
    omit: total((map, ...names) => keep(map, (name) => !names.flat().map(bare).includes(name)), 2, Infinity),
    merge: total((...maps) => Object.fromEntries(maps.flatMap((map) => Object.entries(asMap(map)))), 2, Infinity),

    number,
    double: number,
    int: strict(whole),
    isNumber: total((value) => (isRedacted(value) ? asDecimal(value).isFinite() : isNumeric(operand(value)))),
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

    timestamp: { ...strict((time) => timeText(asMicros(time))), time: true },
    date: { ...strict(dateOf), time: true },
    duration: strict(duration),
    days: inSeconds("d"),
    hours: inSeconds("h"),
    minutes: inSeconds("m"),
    daysBetween: strict((from, to) => quotient(secondsBetween(dateOf(from), dateOf(to)), 86_400)),
    hoursBetween: strict((from, to) => quotient(secondsBetween(from, to), 3600)),
    addMonths: { ...strict(addMonths), time: true },
    dayOfWeek: strict((time) => new Date(dateOf(time)).getUTCDay() || 7),
  }),
);
