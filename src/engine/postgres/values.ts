// WAL, triggers, lookups and the gate all give Postgres's own text for a value, and all turn it into JSON here.

import { parse as parseArray } from "postgres-array";
import { type Json, nestsDeeperThan, parseJson, type Row } from "../../lib/json.js";

/** The settings that shape a value's text. */
export const TEXT_SETTINGS = Object.entries({
  TimeZone: "UTC",
  DateStyle: "ISO, YMD",
  IntervalStyle: "postgres",
  extra_float_digits: "3",
  bytea_output: "hex",
}).map(([name, value]) => `${name} = '${value}'`);

/** A type with its domains taken off. */
export interface ValueType {
  /** For an array, its element's. */
  oid: number;
  array: boolean;
  /** As a cast writes it, with no length or scale. */
  sql: string;
}

export type Decode = (text: string) => Json;

/** A column in a row's text. One with no `decode` is left out of the image. */
export interface Field {
  name: string;
  decode?: Decode;
  /** Its value becomes lists and objects, which take far more memory than their text. */
  structured: boolean;
  /** Whether the text could not be made again from its value. */
  losesText?: (text: string, value: Json) => boolean;
}

/** The oids of built-in types, which never change. */
const [BOOL, INT8, INT2, INT4, JSON_TYPE] = [16, 20, 21, 23, 114];
const [FLOAT4, FLOAT8, TIMESTAMPTZ, JSONB] = [700, 701, 1184, 3802];

const asText: Decode = (text) => text;
const asNumber: Decode = (text) => (Number.isFinite(Number(text)) && text !== "-0" ? Number(text) : text);

const DECODERS: Record<number, Decode> = {
  [BOOL]: (text) => text === "t",
  [INT2]: Number,
  [INT4]: Number,
  [INT8]: (text) => (text.length < 16 || Number.isSafeInteger(Number(text)) ? Number(text) : text),
  [FLOAT4]: asNumber,
  [FLOAT8]: asNumber,
  [JSON_TYPE]: asJson,
  [JSONB]: asJson,
  [TIMESTAMPTZ]: (text) => (text.endsWith("+00") ? `${text.slice(0, -3).replace(" ", "T")}Z` : text),
};

const MAX_JSON_DEPTH = 200;

/** Postgres takes JSON nested deeper than a JavaScript stack. Such a value stays text, or it would stop capture. */
function asJson(text: string): Json {
  return nestsDeeperThan(MAX_JSON_DEPTH, text) ? text : parseJson(text);
}

export function decoderOf(type: Omit<ValueType, "sql"> | undefined): Decode {
  const decode = (type && DECODERS[type.oid]) ?? asText;
  return type?.array ? (text) => parseArray(text, decode) : decode;
}

/** In jsonb's text, a number that ends in a decimal zero, or may be too long for a double. */
const ALTERED_NUMBER = /[ []-?(?:\d+\.\d*0|[\d.]{16,})[,\]}]/;

/** An image tells no JSON null from NULL and no JSON string from text. It has no spacing, and no array's bounds. */
export function textLossOf(type: Omit<ValueType, "sql"> | undefined): Field["losesText"] {
  if (!type || !isStructured(type)) return undefined;
  if (type.array) return (text) => type.oid === JSON_TYPE || type.oid === JSONB || text.startsWith("[");
  return (text, value) =>
    value === null ||
    typeof value === "string" ||
    (type.oid === JSONB && typeof value === "object" ? ALTERED_NUMBER.test(text) : JSON.stringify(value) !== text);
}

export function isStructured(type: Omit<ValueType, "sql"> | undefined): boolean {
  return type !== undefined && (type.array || type.oid === JSON_TYPE || type.oid === JSONB);
}

export function setColumn(row: Row, name: string, value: Json): void {
  if (name === "__proto__") Object.defineProperty(row, name, { value, enumerable: true, writable: true });
  else row[name] = value;
}
