// Finds the few journal entries that bear on some lookups, however much else has changed in their table.
import { canonicalJson, type Row } from "../lib/json.js";
import type { Sql } from "../store/db.js";
import { keyOf } from "./assembler.js";
import { type Condition, MAX_ROWS, matcher } from "./lookup-read.js";
import { isAfter, widestCut } from "./lookup-rewind.js";
import { changesKey, type JournalCut, type JournalEntry, readJournal } from "./sql/journal.js";

const MAX_SCANNED = 2_000_000;
const MAX_KEYS = 50 * MAX_ROWS;
/** Once the entries that are kept outweigh their budget, later ones lose their values of this length and more. */
const LONG_VALUE = 1024;

export interface JournalSearch {
  source: string;
  table: string;
  keyColumns: string[] | null;
  lookups: { conditions: Condition[]; present: Row[]; cuts: JournalCut[] }[];
  maxBytes: number;
}

/** The entries in order, or why they cannot be had. `trimmed` says that some lack their longest values. */
export async function searchJournal(
  sql: Sql,
  search: JournalSearch,
): Promise<{ entries: JournalEntry[]; trimmed: boolean } | string> {
  const { source, table, keyColumns, lookups } = search;
  const cuts = lookups.flatMap((lookup) => lookup.cuts);
  const columns = (lookups[0]?.conditions ?? []).map(({ column }) => column);
  const keyText = (row: Row): string => canonicalJson(keyOf(keyColumns, row));

  // A row matters if it matches now, or has matched at some time since. Its earliest entry may come before that time.
  const keys = new Set(lookups.flatMap(({ present }) => present.map(keyText)));
  const presentCount = keys.size;
  const pages = (): AsyncGenerator<JournalEntry[]> =>
    readJournal(sql, source, table, widestCut(cuts), { keys: [...keys], columns });
  let [scanned, pageCount] = [0, 0];
  let onlyPage: JournalEntry[] = [];
  for await (const page of pages()) {
    const match = matcher(
      page.flatMap(({ before }) => (before ? [before] : [])),
      (row) => row,
    );
    if (page.length > 0)
      for (const { conditions } of lookups) for (const row of match(conditions)) keys.add(keyText(row));
    onlyPage = ++pageCount === 1 ? page : [];
    scanned += page.length;
    if (scanned > MAX_SCANNED) return `the table has had over ${MAX_SCANNED} changes since`;
    if (keys.size > MAX_KEYS) return `over ${MAX_KEYS} rows have matched since`;
  }
  if (pageCount === 1 && keys.size === presentCount) return { entries: onlyPage, trimmed: false };

  const entries: JournalEntry[] = [];
  const lastKept = new Map<string, JournalEntry>();
  const needed = new Set([...(keyColumns ?? []), ...columns]);
  let [bytes, trimmed] = [0, false];
  for await (const page of pages()) {
    for (const entry of page) {
      const key = entry.op === "truncate" ? "every row" : canonicalJson(entry.key);
      const moves = changesKey(entry);
      if (keyColumns && entry.op !== "truncate" && !keys.has(key) && !(moves && keys.has(keyText(entry.before as Row))))
        continue;
      // Only a row's first entry after each cut says what it held there.
      const earlier = lastKept.get(key);
      if (earlier && !moves && !cuts.some((cut) => isAfter(entry, cut) && !isAfter(earlier, cut))) continue;
      lastKept.set(key, entry);
      bytes += JSON.stringify(entry).length;
      if (bytes > search.maxBytes && entry.before) {
        const kept = Object.entries(entry.before).filter(
          ([name, value]) => needed.has(name) || JSON.stringify(value).length < LONG_VALUE,
        );
        trimmed ||= kept.length < Object.keys(entry.before).length;
        entry.before = Object.fromEntries(kept);
      }
      entries.push(entry);
    }
  }
  return { entries, trimmed };
}
