// CEL's operators, with exact numbers, times to the microsecond, and null that carries through.
import type { BinaryOperator } from "@marcbachmann/cel-js";
import type { Decimal } from "decimal.js";
import { isRow, type Json } from "../../lib/json.js";
import { equal, isNumeric } from "./equality.js";
import { anyOf, RuleError } from "./halt.js";
import { asDecimal, asList, asMicros, asText, fromDecimal, mismatch } from "./operands.js";
import { microsOf, timeText } from "./time.js";

const QUOTIENT_DIGITS = 34;

type Operator = (a: Json, b: Json) => Json;

/** Negative, zero or positive. A number or a time cannot be ranked against other text. */
export function compare(a: Json, b: Json): number {
  if (typeof a === "number" && typeof b === "number") return a - b;
  if (typeof a === "number" || typeof b === "number" || (isNumeric(a) && isNumeric(b)))
    return asDecimal(a).cmp(asDecimal(b));
  if (microsOf(a) !== undefined || microsOf(b) !== undefined) return Number(asMicros(a) - asMicros(b));
  const [left, right] = [asText(a), asText(b)];
  return left < right ? -1 : Number(left > right);
}

export function isAmong(value: Json, choices: Json[]): boolean {
  return choices.includes(value) || anyOf(choices, (choice) => equal(value, choice));
}

export function isNear(a: Json, b: Json, tolerance: Json): boolean {
  return a !== null && b !== null && asDecimal(a).minus(asDecimal(b)).abs().lte(asDecimal(tolerance));
}

export function secondsBetween(from: Json, to: Json): Decimal {
  return asDecimal(String(asMicros(to) - asMicros(from))).div(1e6);
}

function shift(time: Json, seconds: Decimal): string {
  return timeText(asMicros(time) + BigInt(seconds.times(1e6).toFixed(0)));
}

export function add(a: Json, b: Json): Json {
  if (Array.isArray(a) || Array.isArray(b)) return [...asList(a), ...asList(b)];
  if (a === null || b === null) return null;
  if (Number.isSafeInteger(a) && Number.isSafeInteger(b) && Number.isSafeInteger((a as number) + (b as number))) {
    return (a as number) + (b as number);
  }
  if (isNumeric(a) && isNumeric(b)) return fromDecimal(asDecimal(a).plus(asDecimal(b)));
  if (microsOf(a) !== undefined && isNumeric(b)) return shift(a, asDecimal(b));
  if (microsOf(b) !== undefined && isNumeric(a)) return shift(b, asDecimal(a));
  if (typeof a !== "string" || typeof b !== "string") throw mismatch(isNumeric(a) ? b : a, "a number");
  return asText(a) + asText(b);
}

function subtract(a: Json, b: Json): Json {
  if (microsOf(a) === undefined) return fromDecimal(asDecimal(a).minus(asDecimal(b)));
  return isNumeric(b) ? shift(a, asDecimal(b).neg()) : fromDecimal(secondsBetween(b, a));
}

export function divide(a: Decimal, b: Decimal | number): Json {
  const quotient = a.div(b);
  if (!quotient.isFinite()) throw new RuleError("division by zero");
  return fromDecimal(quotient.toSignificantDigits(QUOTIENT_DIGITS));
}

function remainder(a: Json, b: Json): Json {
  if (asDecimal(b).isZero()) throw new RuleError("division by zero");
  return fromDecimal(asDecimal(a).mod(asDecimal(b)));
}

function ranking(holds: (order: number) => boolean): Operator {
  return (a, b) => a !== null && b !== null && holds(compare(a, b));
}

function arithmetic(operator: Operator): Operator {
  return (a, b) => (a === null || b === null ? null : operator(a, b));
}

export const OPERATORS: Record<BinaryOperator, Operator> = {
  "==": equal,
  "!=": (a, b) => !equal(a, b),
  "<": ranking((order) => order < 0),
  "<=": ranking((order) => order <= 0),
  ">": ranking((order) => order > 0),
  ">=": ranking((order) => order >= 0),
  in: (a, b) => (isRow(b) ? a !== null && Object.hasOwn(b, asText(a)) : isAmong(a, asList(b))),
  "+": add,
  "-": arithmetic(subtract),
  "*": arithmetic((a, b) => fromDecimal(asDecimal(a).times(asDecimal(b)))),
  "/": arithmetic((a, b) => divide(asDecimal(a), asDecimal(b))),
  "%": arithmetic(remainder),
};
