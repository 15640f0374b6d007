// Text in its several types, and enums.
import type { Json } from "../../lib/json.js";
import type { ColumnType } from "../../model/column-type.js";
import type { Kind } from "./kind.js";

/** Of two text types, Postgres compares as the later one. */
const TEXT_TYPES = ["citext", "varchar", "bpchar", "name", "text"];

export function isTextType(name: string): boolean {
  return TEXT_TYPES.includes(name);
}

const readText = (value: NonNullable<Json>): string | null => (typeof value === "object" ? null : String(value));

function firstDifference(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return at;
}

/** JavaScript's own order is by UTF-16 unit, which puts an emoji before U+FFFD. */
export function byCodePoint(a: string, b: string): number {
  const at = firstDifference(a, b);
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

/** Every collation agrees on texts that first differ in numbers of one length, as ids and ISO times do. */
function byAnyCollation(a: string, b: string): number | undefined {
  if (a === b) return 0;
  const at = firstDifference(a, b);
  const [left, right] = [a, b].map((text) => /^\d*/.exec(text.slice(at))?.[0].length);
  return left && left === right ? byCodePoint(a, b) : undefined;
}

function withoutPadding(text: string): string {
  let end = text.length;
  while (text[end - 1] === " ") end--;
  return text.slice(0, end);
}

/** Locales, and their providers, disagree on the lower case of these. */
const UNCERTAIN_CASE = /[İΣ]/;
const DOTLESS_LOCALE = /^(tr|az|lt)(\b|_)/;

export function textKind({ name, length, collation, nondeterministic, locale }: ColumnType): Kind<string> {
  const lower = (text: string): string =>
    locale ? text.toLowerCase() : text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
  const key = name === "bpchar" ? withoutPadding : name === "citext" ? lower : String;
  const vague = (text: string): boolean =>
    nondeterministic === true ||
    (locale !== undefined && (UNCERTAIN_CASE.test(text) || (DOTLESS_LOCALE.test(locale) && text.includes("I"))));
  return {
    name: collation ? `${name} with the collation ${collation}` : name,
    family: "text",
    precedence: TEXT_TYPES.indexOf(name),
    read: readText,
    key,
    vague,
    compare(a, b) {
      if (a !== b && (vague(a) || vague(b))) return undefined;
      return (collation ? byAnyCollation : byCodePoint)(key(a), key(b));
    },
    // Spaces past the length are cut. Anything else there is an error, so a text that was cut is a wrong one.
    store(text) {
      if (length === undefined || text.length <= length) return text;
      const kept = [...text].slice(0, length).join("");
      return withoutPadding(kept) === withoutPadding(text) ? kept : text;
    },
    cast: name === "bpchar" ? withoutPadding : undefined,
  };
}

export function enumKind(name: string, labels: string[]): Kind<string> {
  const places = new Map(labels.map((label, place) => [label, place]));
  return {
    name,
    family: "other",
    // A label that is not listed may have been added since the type was read.
    read: readText,
    key: String,
    compare(a, b) {
      const [left, right] = [places.get(a), places.get(b)];
      return left === undefined || right === undefined ? undefined : left - right;
    },
  };
}

/** A type of which we know only that the same text is the same value. */
export function opaqueKind({ name }: ColumnType): Kind<string> {
  return {
    name,
    family: "other",
    precedence: 9,
    read: (value) => readText(value) ?? undefined,
    key: String,
    vague: () => true,
  };
}
