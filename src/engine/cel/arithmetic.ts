// Arithmetic, with exact numbers and times to the microsecond.
import type { Decimal } from "decimal.js";
import type { Json } from "../../lib/json.js";
import { readAs } from "../values/compare.js";
import { addIntervals, type Interval, intervalText, multiplyInterval, spanOf } from "../values/intervals.js";
import { DOUBLE, INTERVAL, NUMERIC } from "../values/kinds.js";
import { DAY, isInfinite } from "../values/times.js";
import { Typed, withKind } from "../values/typed.js";
import { isNumeric } from "./equality.js";
import { RuleError } from "./halt.js";
import { asDecimal, asList, asMicros, asText, fromDecimal, mismatch, operand, timeIn } from "./operands.js";
import { monthsLater, timeText } from "./time.js";

const QUOTIENT_DIGITS = 34;

export type Operator = (a: Json, b: Json) => Json;

function seconds(micros: bigint): Decimal {
  return asDecimal(String(micros)).div(1e6);
}

export function secondsBetween(from: Json, to: Json): Decimal {
  return seconds(asMicros(to) - asMicros(from));
}

/** An interval with months. Any other is as good as its seconds. */
function calendarInterval(value: Json): Interval | undefined {
  const interval = value instanceof Typed && value.kind.name === "interval" ? (value.reading as Interval) : undefined;
  return interval?.months ? interval : undefined;
}

function asInterval(value: Json): Interval {
  return calendarInterval(value) ?? { months: 0n, days: 0n, micros: BigInt(asDecimal(value).times(1e6).toFixed(0)) };
}

function fromInterval(interval: Interval): Json {
  return interval.months ? withKind(INTERVAL, intervalText(interval)) : fromDecimal(seconds(spanOf(interval)));
}

function shift(time: Json, by: Json, sign: bigint): Json {
  const { months, days, micros } = multiplyInterval(asInterval(by), sign);
  if (isInfinite(timeIn(time) as bigint)) return time;
  return timeText(monthsLater(asMicros(time), Number(months)) + days * DAY + micros);
}

/** A tool may reckon with floats in floating point or in decimals, so the result equals either. */
function withFloats(exact: Operator, float: (a: number, b: number) => number): Operator {
  const isFloat = (value: Json): boolean => value instanceof Typed && value.kind.name.startsWith("float");
  const floatOf = (value: Json): number =>
    (value instanceof Typed && isFloat(value)
      ? (value.float ?? value.reading)
      : readAs(DOUBLE, operand(value))) as number;
  return (a, b) => {
    if (a === null || b === null) return null;
    const result = exact(a, b);
    if (!(isFloat(a) || isFloat(b)) || !isNumeric(result)) return result;
    return withKind(DOUBLE, result, false, float(floatOf(a), floatOf(b)));
  };
}

const addScalars = withFloats(
  (left, right) => {
    const [a, b] = [operand(left), operand(right)];
    if (Number.isSafeInteger(a) && Number.isSafeInteger(b) && Number.isSafeInteger((a as number) + (b as number))) {
      return (a as number) + (b as number);
    }
    if (isNumeric(a) && isNumeric(b)) {
      if (!calendarInterval(left) && !calendarInterval(right)) return fromDecimal(asDecimal(a).plus(asDecimal(b)));
      return fromInterval(addIntervals(asInterval(left), asInterval(right)));
    }
    if (timeIn(left) !== undefined && isNumeric(b)) return shift(left, right, 1n);
    if (timeIn(right) !== undefined && isNumeric(a)) return shift(right, left, 1n);
    if (typeof a !== "string" || typeof b !== "string") throw mismatch(isNumeric(a) ? b : a, "a number");
    return asText(left) + asText(right);
  },
  (a, b) => a + b,
);

export function add(a: Json, b: Json): Json {
  return Array.isArray(a) || Array.isArray(b) ? [...asList(a), ...asList(b)] : addScalars(a, b);
}

export const subtract = withFloats(
  (a, b) => {
    const [from, to] = [timeIn(b), timeIn(a)];
    if (to === undefined) {
      if (!calendarInterval(a) && !calendarInterval(b)) return fromDecimal(asDecimal(a).minus(asDecimal(b)));
      return fromInterval(addIntervals(asInterval(a), asInterval(b), -1n));
    }
    if (isNumeric(operand(b))) return shift(a, b, -1n);
    if (from !== undefined && from !== to && (isInfinite(from) || isInfinite(to)))
      return withKind(NUMERIC, to > from ? "Infinity" : "-Infinity");
    return fromDecimal(secondsBetween(b, a));
  },
  (a, b) => a - b,
);

export const multiply = withFloats(
  (a, b) => {
    const interval = calendarInterval(a) ?? calendarInterval(b);
    const times = interval && asDecimal(calendarInterval(a) ? b : a);
    if (interval && times?.isInteger()) return fromInterval(multiplyInterval(interval, BigInt(times.toFixed())));
    return fromDecimal(asDecimal(a).times(asDecimal(b)));
  },
  (a, b) => a * b,
);

export function quotient(a: Decimal, b: Decimal | number): Json {
  const result = a.div(b);
  if (!result.isFinite()) throw new RuleError("division by zero");
  return fromDecimal(result.toSignificantDigits(QUOTIENT_DIGITS));
}

export const divide = withFloats(
  (a, b) => quotient(asDecimal(a), asDecimal(b)),
  (a, b) => a / b,
);

export function remainder(a: Json, b: Json): Json {
  if (a === null || b === null) return null;
  if (asDecimal(b).isZero()) throw new RuleError("division by zero");
  return fromDecimal(asDecimal(a).mod(asDecimal(b)));
}
