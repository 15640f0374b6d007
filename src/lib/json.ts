import { isSafeNumber } from "lossless-json";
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

const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

/**
 * Parses JSON from outside without rounding, by putting long numbers in quotes first.
 * A parser written in JavaScript would take some thirty bytes for each character of a string.
 */
export function parseJson(text: string): Json {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  // A number before a colon is left to be refused, since in quotes it would be a key.
  const token = /"|-?\d[\d.eE+-]*(?:\s*:)?/g;
  let [quoted, from] = ["", 0];
  for (let found = token.exec(text); found; found = token.exec(text)) {
    if (found[0] === '"') token.lastIndex = endOfString(text, found.index) + 1;
    else if (JSON_NUMBER.test(found[0]) && !isSafeNumber(found[0])) {
      quoted += `${text.slice(from, found.index)}"${found[0]}"`;
      from = token.lastIndex;
    }
  }
  return JSON.parse(quoted + text.slice(from));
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

/** The place of the quote that closes the JSON string at `start`. */
export function endOfString(text: string, start: number): number {
  for (let at = text.indexOf('"', start + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}
