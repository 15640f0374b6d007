// CEL's operators. Null carries through arithmetic, and has no rank.
import type { BinaryOperator } from "@marcbachmann/cel-js";
import { isRow, type Json } from "../../lib/json.js";
import { commonKind, compareAs, readAs } from "../values/compare.js";
import { byCodePoint } from "../values/texts.js";
import { castable, withKind } from "../values/typed.js";
import { add, divide, multiply, type Operator, remainder, subtract } from "./arithmetic.js";
import { cannotBe, equal, holdsRedacted, isNumeric, REDACTED } from "./equality.js";
import { anyOf } from "./halt.js";
import { asDecimal, asList, asMicros, asText, keyFor, mismatch } from "./operands.js";
import { microsOf } from "./time.js";

/** Negative, zero or positive. */
export function compare(a: Json, b: Json): number {
  if (typeof a === "number" && typeof b === "number") return a - b;
  const kind = commonKind([a, b]);
  if (!kind) return compareByLooks(castable(a), castable(b));
  if (holdsRedacted(a) || holdsRedacted(b)) throw REDACTED;
  const order = compareAs(kind, a, b);
  if (order === null) throw mismatch(readAs(kind, a) === null ? a : b, `a value of the type ${kind.name}`);
  if (order === undefined) throw cannotBe("ranked", kind, [a, b]);
  return order;
}

/** A number or a time cannot be ranked against other text. */
function compareByLooks(a: Json, b: Json): number {
  if (typeof a === "number" || typeof b === "number" || (isNumeric(a) && isNumeric(b)))
    return asDecimal(a).cmp(asDecimal(b));
  if (microsOf(a) !== undefined || microsOf(b) !== undefined) return Number(asMicros(a) - asMicros(b));
  return byCodePoint(asText(a), asText(b));
}

/** Texts take the type of the values beside them, so that two literals rank as the enum among them does. */
export function alike(items: Json[]): Json[] {
  const kind = commonKind(items);
  if (!kind || kind.family === "json") return items;
  return items.map((item) => (typeof item === "string" ? withKind(kind, item) : item));
}

export function isAmong(value: Json, choices: Json[]): boolean {
  return choices.includes(value) || anyOf(choices, (choice) => equal(value, choice));
}

export function isNear(a: Json, b: Json, tolerance: Json): boolean {
  return a !== null && b !== null && asDecimal(a).minus(asDecimal(b)).abs().lte(asDecimal(tolerance));
}

function ranking(holds: (order: number) => boolean): Operator {
  return (a, b) => a !== null && b !== null && holds(compare(a, b));
}

export const OPERATORS: Record<BinaryOperator, Operator> = {
  "==": equal,
  "!=": (a, b) => !equal(a, b),
  "<": ranking((order) => order < 0),
  "<=": ranking((order) => order <= 0),
  ">": ranking((order) => order > 0),
  ">=": ranking((order) => order >= 0),
  in: (a, b) => (isRow(b) ? a !== null && Object.hasOwn(b, keyFor(b, a)) : isAmong(a, asList(b))),
  "+": add,
  "-": subtract,
  "*": multiply,
  "/": divide,
  "%": remainder,
};
