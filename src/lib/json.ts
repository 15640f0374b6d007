import { isSafeNumber, parse } from "lossless-json";
import { stringify } from "safe-stable-stringify";
import { z } from "zod";

/**
 * Every value is plain JSON. A number that a double cannot hold exactly is kept as its decimal text,
 * so nothing is rounded on the way from the database to a verdict.
 */
export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
export const Json: z.ZodType<Json> = z.json();

/** A row image. A column that is absent is not known, which differs from NULL. */
export type Row = Record<string, Json>;
export const Row: z.ZodType<Row> = z.record(z.string(), Json);

const LONG_NUMBER = /(?:^|[\s:,[])-?\d(?:[\d.]{15}|[\d.]*[eE][+-]?\d{3})/;

/** Parses JSON from outside without rounding. The native parser is much faster, and exact up to 15 digits. */
export function parseJson(text: string): Json {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  return parse(text, null, { parseNumber: exactNumber, onDuplicateKey: ({ newValue }) => newValue }) as Json;
}

/** A decimal literal as a number where that loses no digit, else as it was written. */
export function exactNumber(text: string): number | string {
  return isSafeNumber(text) ? Number(text) : text;
}

/** JSON with sorted keys: equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return stringify(value) ?? "null";
}

/** An object that writes itself as something else, as the judge's typed values do, is no row. */
export function isRow(value: Json | undefined): value is Row {
  return typeof value === "object" && value !== null && !Array.isArray(value) && typeof value.toJSON !== "function";
}

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\[]{}');

/** Whether JSON text nests deeper than `limit`. It is asked before parsing, which recurses. */
export function nestsDeeperThan(limit: number, text: string): boolean {
  if (text.length <= limit) return false;
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = endOfString(text, at);
    else if (code === CLOSE_LIST || code === CLOSE_OBJECT) depth--;
    else if ((code === OPEN_LIST || code === OPEN_OBJECT) && ++depth > limit) return true;
  }
  return false;
}

function endOfString(text: string, start: number): number {
  for (let at = text.indexOf('"', start + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}
