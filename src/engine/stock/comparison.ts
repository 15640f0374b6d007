// Whether a stored value bears out what a call said. It is lenient: a tool may tidy a value on its way in.

import { isRow, type Json } from "../../lib/json.js";
import { REDACTED_PREFIX } from "../../model/protocol.js";
import { fingerprint, isNumeric, isRedacted } from "../cel/equality.js";
import { microsOf } from "../cel/time.js";
import { cell } from "../judge/net-changes.js";

const MAX_ITEMS = 50;
const MAX_DEPTH = 6;
/** A tool's clock and its database's differ. */
const CLOCK_SECONDS = 60;
const WIDEST_ZONE_SECONDS = 14 * 3600;
const TRUTHS = new Map<string, boolean>([
  ...["true", "t", "yes", "y", "1", "on"].map((word) => [word, true] as const),
  ...["false", "f", "no", "n", "0", "off"].map((word) => [word, false] as const),
]);

/** Undefined where the two cannot be compared. `earlier` is what the column held before. */
export function agrees(said: Json, stored: Json | undefined, earlier?: Json, depth = 0): boolean | undefined {
  if (said === stored) return true;
  if (stored === undefined || said === null || isRedacted(said) || isRedacted(stored)) return undefined;
  if (stored === null) return isBlank(said) ? undefined : false;
  if (typeof said === "object" || typeof stored === "object") {
    if (depth >= MAX_DEPTH) return undefined;
    if (Array.isArray(said) && Array.isArray(stored)) return listAgrees(said, stored, earlier, depth + 1);
    if (!isRow(said) || !isRow(stored)) return undefined;
    const old = isRow(earlier) ? earlier : undefined;
    return all(
      Object.keys(said).map((name) => agrees(said[name] ?? null, cell(stored, name), cell(old, name), depth + 1)),
    );
  }
  if (typeof said === "boolean" || typeof stored === "boolean") {
    const [a, b] = [said, stored].map((value) => TRUTHS.get(String(value).toLowerCase()));
    return a === undefined || b === undefined ? undefined : a === b;
  }
  if (isNumeric(said) && isNumeric(stored)) return isRounded(said, stored) || isStep(said, stored, earlier);
  if (isNumeric(said) || isNumeric(stored)) return letters(said) === letters(stored) || undefined;
  return textAgrees(said, stored, earlier);
}

/** Whether a number went up or down by what was said. */
export function isStep(said: Json, stored: Json | undefined, earlier: Json | undefined): boolean {
  if (!isNumeric(said) || stored === undefined || !isNumeric(stored) || !isNumeric(earlier ?? null)) return false;
  const step = Math.abs(Number(stored) - Number(earlier));
  return step > 0 && Math.abs(step - Math.abs(Number(said))) < 0.005;
}

function isBlank(value: Json): boolean {
  return typeof value === "object"
    ? Object.keys(value ?? {}).length === 0
    : !value || /^(none|null)$/i.test(`${value}`);
}

function all(answers: (boolean | undefined)[]): boolean | undefined {
  return answers.includes(false) ? false : answers.includes(true) || undefined;
}

/** A column with a scale, or a float, keeps fewer digits than it was given. Whole numbers must be exact. */
function isRounded(said: number | string, stored: number | string): boolean {
  if (fingerprint(said) === fingerprint(stored)) return true;
  if (!String(said).includes(".")) return false;
  const places = Math.max(2, String(stored).split(".")[1]?.length ?? 0);
  return Math.abs(Number(said) - Number(stored)) <= 0.501 * 10 ** -Math.min(places, 6);
}

function letters(value: string | number): string {
  return String(value)
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\d]+/gu, "");
}

function textAgrees(said: string, stored: string, earlier: Json | undefined): boolean | undefined {
  const [a, b] = [microsOf(said), microsOf(stored)];
  if (a !== undefined && b !== undefined) return timeAgrees(said, stored, Math.abs(Number(a - b)) / 1e6);
  if (a !== undefined || b !== undefined || said === "") return undefined;
  if (letters(said) === letters(stored)) return true;
  // Part of a text may have been redacted on one side only.
  if ((said + stored).includes(REDACTED_PREFIX)) return undefined;
  return (
    typeof earlier === "string" &&
    earlier !== stored &&
    earlier !== "" &&
    stored.includes(earlier) &&
    stored.includes(said)
  );
}

function timeAgrees(said: string, stored: string, secondsApart: number): boolean | undefined {
  if (secondsApart < CLOCK_SECONDS) return true;
  const isDate = said.length === 10 || stored.length === 10;
  if (isDate && said.slice(0, 10) === stored.slice(0, 10)) return true;
  const zones = [said, stored].filter((time) => /:\d\d(\.\d+)?(Z|[+-][\d:]+)$/.test(time)).length;
  const mayBeZone = zones === 1 && secondsApart <= WIDEST_ZONE_SECONDS && (isDate || secondsApart % 900 === 0);
  return mayBeZone ? undefined : false;
}

/** The list may have been set, added to or taken from. */
function listAgrees(said: Json[], stored: Json[], earlier: Json | undefined, depth: number): boolean | undefined {
  if (said.length === 0 || Math.max(said.length, stored.length) > MAX_ITEMS) return undefined;
  const holds = (list: Json[], item: Json): boolean =>
    list.some((other) => agrees(item, other, undefined, depth) !== false);
  const old = Array.isArray(earlier) ? earlier.slice(0, MAX_ITEMS) : [];
  if (said.every((item) => holds(old, item) && !holds(stored, item))) return true;
  const wasAsked = (item: Json): boolean =>
    typeof item === "object" || holds(said, item) || (holds(old, item) && old.every((kept) => holds(stored, kept)));
  if (!stored.every(wasAsked)) return false;
  if (said.every((item) => holds(stored, item))) return true;
  // A tool may pass over labels that it does not know.
  const isFiltered = said.every((item) => typeof item === "string") && said.some((item) => holds(stored, item));
  return isFiltered ? undefined : false;
}
