// Finds runs by a value in their arguments or rows. Nothing is indexed for it: each request reads a stretch of history.
import { isRow, type Json, parseJson } from "../lib/json.js";
import type { Evidence } from "../model/evidence.js";
import { REDACTED_PREFIX } from "../model/protocol.js";
import { escapePattern } from "../redaction/echoes.js";
import type { Sql } from "../store/db.js";
import { type ListedRun, listRuns, type RunFilter } from "./sql/lists.js";
import { entriesHold } from "./sql/payloads.js";
import { judgementsOf } from "./stored.js";

/** After this long, a request ends with the batch in hand. */
const BUDGET_MS = 150;
const BATCH_RUNS = 250;
const BATCH_BYTES = 4 * 1024 * 1024;

const HASHES = new RegExp(`${REDACTED_PREFIX}[0-9a-f]{32}`, "g");
const DECIMAL = /^-?\d+\.\d+$/;
const LETTER = String.raw`[\p{L}\p{N}]`;
/** Scripts that put no space between words. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

/** 25, 25.0 and 25.00 are one value. */
const plainNumber = (text: string): string =>
  DECIMAL.test(text) ? text.replace(/(?<!0)0+$/, "").replace(/\.$/, "") : text;

function jsonIn(text: string): Json | undefined {
  try {
    return /^\s*[[{]/.test(text) ? parseJson(text) : undefined;
  } catch {
    return undefined;
  }
}

/** Matches in any case, but not inside a longer value: 25 is not 125 or 25.5, nor ann@example.com jo.ann@example.com. */
function matcherOf(wanted: string): (text: string) => boolean {
  const plain = plainNumber(wanted);
  const forms = /^-?\d+(\.\d+)?$/.test(plain)
    ? `${escapePattern(plain)}${plain.includes(".") ? "0*" : String.raw`(?:\.0+)?`}`
    : escapePattern(wanted);
  const edge = (character: string, rule: string): string =>
    new RegExp(LETTER, "u").test(character) && !UNSPACED.test(character) ? rule : "";
  const characters = [...wanted];
  const before = edge(characters[0] ?? "", `(?<!${LETTER}[._+@-]?)`);
  const after = edge(characters.at(-1) ?? "", `(?![._+@-]?${LETTER})`);
  const pattern = new RegExp(before + forms + after, "iu");
  return (text) => pattern.test(text.replace(HASHES, " "));
}

/** The name of the first field or column that holds a match. Names themselves are never matched. */
function fieldWith(matches: (text: string) => boolean, fields: Json | undefined): string | undefined {
  const left: [string, Json | undefined][] = [["", fields]];
  for (let next = left.pop(); next; next = left.pop()) {
    const [name, given] = next;
    if (given === null || given === undefined) continue;
    const value = (typeof given === "string" ? jsonIn(given) : undefined) ?? given;
    if (Array.isArray(value)) for (const item of value) left.push([name, item]);
    else if (isRow(value)) for (const [key, item] of Object.entries(value).reverse()) left.push([name || key, item]);
    else if (matches(String(value))) return name;
  }
  return undefined;
}

/** Where the evidence holds the value, in words. */
export function finderOf(value: string): (evidence: Evidence) => string | undefined {
  const matches = matcherOf(value);
  return ({ calls, changes, lookups }) => {
    const holders: [string, Json | undefined][] = [
      ...calls.map(({ tool, args }): [string, Json | undefined] => [`the arguments of ${tool}`, args]),
      ...changes.map(({ table, key, before, after }): [string, Json] => [
        `a changed row of ${table}`,
        [key, before, after],
      ]),
      ...lookups.map(({ table, rows }): [string, Json | undefined] => [`a looked-up row of ${table}`, rows]),
    ];
    for (const [holder, fields] of holders) {
      const field = fieldWith(matches, fields);
      if (field !== undefined) return field ? `${field} in ${holder}` : holder;
    }
    return undefined;
  };
}

/** Pieces that a payload with the value must hold, however its JSON escapes the rest. */
const cluesOf = (value: string): string[] =>
  (plainNumber(value).match(/[a-z0-9]+/gi) ?? [])
    .map((piece) => piece.toLowerCase())
    .sort((a, b) => b.length - a.length)
    .slice(0, 3);

export interface Search {
  found: { run: ListedRun; foundIn: string }[];
  /** The oldest run that was read. */
  through: ListedRun | undefined;
  runsRead: number;
  more: boolean;
}

/** Reads the latest revision of the runs that pass the filter, newest first, until it has `limit` or its time is up. */
export async function searchValue(sql: Sql, filter: RunFilter, value: string, limit: number): Promise<Search> {
  const endMs = performance.now() + BUDGET_MS;
  const find = finderOf(value);
  const search: Search = { found: [], through: undefined, runsRead: 0, more: true };
  while (search.more && search.found.length < limit && (!search.through || performance.now() < endMs)) {
    const listed = await listRuns(sql, { ...filter, cursor: search.through?.cursor ?? filter.cursor }, BATCH_RUNS);
    const holds = await entriesHold(
      sql,
      listed.map(({ entryId }) => entryId),
      cluesOf(value),
      BATCH_BYTES,
    );
    let read = holds.length;
    const likely = listed.filter((_, index) => holds[index]);
    for await (const [run, { evidence }] of judgementsOf(sql, likely)) {
      const foundIn = find(evidence);
      if (!foundIn || search.found.push({ run, foundIn }) < limit) continue;
      read = listed.indexOf(run) + 1;
      break;
    }
    search.through = listed[read - 1] ?? search.through;
    search.runsRead += read;
    search.more = read < listed.length || listed.length === BATCH_RUNS;
  }
  return search;
}
