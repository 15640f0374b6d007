// Integers, numeric, floats and money.
import { Decimal } from "decimal.js";
import type { Json } from "../../lib/json.js";
import type { ColumnType } from "../../model/column-type.js";
import { type Kind, order, spelling } from "./kind.js";

/** Wide enough that sums and products of database numbers are never rounded. */
export const Exact = Decimal.clone({ precision: 200 });

const DECIMAL = /^[+-]?(\d+(_\d+)*(\.(\d+(_\d+)*)?)?|\.\d+(_\d+)*)(e[+-]?\d{1,6})?$/i;
const OTHER_BASE = /^[+-]?0(x[\da-f_]{1,64}|o[0-7_]{1,64}|b[01_]{1,256})$/i;

function readNumber(value: NonNullable<Json>): Decimal | null {
  if (typeof value === "number") return new Exact(value);
  const text = spelling(value);
  if (DECIMAL.test(text) || (OTHER_BASE.test(text) && !text.endsWith("_"))) return new Exact(text.replaceAll("_", ""));
  if (/^[+-]?inf(inity)?$/i.test(text)) return new Exact(text.startsWith("-") ? -Infinity : Infinity);
  return /^nan$/i.test(text) ? new Exact(Number.NaN) : null;
}

/** In Postgres NaN equals itself, and is above every number. */
function compareNumbers(a: Decimal, b: Decimal): number {
  return a.isNaN() || b.isNaN() ? Number(a.isNaN()) - Number(b.isNaN()) : a.cmp(b);
}

function rounded(value: Decimal, scale: number): Decimal {
  return value.toNearest(`1e${-scale}`, Decimal.ROUND_HALF_UP);
}

export function exactKind({ name, scale }: ColumnType): Kind<Decimal> {
  return {
    name,
    family: "number",
    // Whether a leading zero makes these octal depends on the version of Postgres.
    read: (value) => (/^(oid|xid8)$/.test(name) && /^0\d/.test(spelling(value)) ? undefined : readNumber(value)),
    key: String,
    compare: compareNumbers,
    store: scale === undefined ? undefined : (value) => rounded(value, scale),
    number: (value) => value,
  };
}

export function floatKind({ name }: ColumnType): Kind<number> {
  const narrow = name === "float4" ? Math.fround : Number;
  return {
    name,
    family: "number",
    precedence: name === "float4" ? 2 : 1,
    read(value) {
      const number = typeof value === "number" ? value : readNumber(value)?.toNumber();
      return number === undefined ? null : narrow(number);
    },
    key: String,
    compare: (a, b) => Number(Number.isNaN(a)) - Number(Number.isNaN(b)) || order(a, b),
  };
}

const AMOUNT = /^(\(?)([+-]?)\$? ?([+-]?)((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)\)?$/;

export function moneyKind({ name, scale = 2 }: ColumnType): Kind<Decimal> {
  return {
    ...exactKind({ name, scale }),
    precedence: -1,
    read(value) {
      if (typeof value !== "string") return readNumber(value);
      const [, bracket, sign, innerSign, digits] = AMOUNT.exec(value.trim()) ?? [];
      if (digits === undefined) return /\d/.test(value) ? undefined : null;
      const amount = rounded(new Exact(digits.replaceAll(",", "")), scale);
      return bracket || sign === "-" || innerSign === "-" ? amount.neg() : amount;
    },
    // The symbol and separators follow the database's locale, but all the decimal places are always written.
    readCell(value) {
      const text = spelling(value);
      const digits = text.replace(/\D/g, "");
      return digits ? new Exact(`${/[-(−]/.test(text) ? "-" : ""}${digits}e${-scale}`) : undefined;
    },
    cast: (value) => value.toFixed(),
  };
}
