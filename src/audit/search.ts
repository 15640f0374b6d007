// Searches the trail from its newest entry back. No index serves most filters, as each would slow every verdict.
// So a request reads for a short time, and its cursor says where to go on.

import type { Sql } from "../store/db.js";
import { Inspector, listed } from "./inspect.js";
import { type EntriesPage, type EntriesQuery, endOf, type ListedEntry } from "./schemas.js";
import { entryHeads, removedIds } from "./sql/chain.js";
import { type Candidate, candidates, entryBefore, idsHolding } from "./sql/search.js";

const BUDGET_MS = 150;
const IDS_PER_STEP = 10_000;
const PAYLOADS_PER_STEP = 4000;
/** Of payloads, searched in one step or checked for one page. One payload is always taken. */
const MAX_BYTES = 2 * 1024 ** 2;
/** Ids follow time only roughly: the nodes' clocks differ, and a transaction takes a while. */
const DISORDER_MS = 3_600_000;
const MAX_REMOVED = 100;

export async function searchEntries(
  sql: Sql,
  trusted: Set<string>,
  query: EntriesQuery,
  budgetMs = BUDGET_MS,
): Promise<EntriesPage> {
  const { cursor, limit, ...filters } = query;
  const start = cursor === undefined ? Number.MAX_SAFE_INTEGER : Number(cursor);
  const { found, rest } = await scan(sql, query, start, performance.now() + budgetMs);
  const shown = withinBytes(found.slice(0, limit));
  const next = shown.length < found.length ? shown.at(-1)?.id : rest;
  const items: ListedEntry[] = [];
  const ids = shown.map(({ id }) => id).reverse();
  for await (const entry of new Inspector(sql, trusted).inspect(ids)) items.unshift(listed(entry));
  const isFiltered = Object.values(filters).some((value) => value !== undefined);
  const [oldest] = next === undefined ? [] : await entryHeads(sql, [(await entryBefore(sql, next + 1))?.id ?? 0]);
  return {
    items,
    next: next === undefined ? null : String(next),
    searchedBackTo: oldest?.at ?? null,
    removed: isFiltered ? [] : await removedIds(sql, next ?? 0, start, MAX_REMOVED),
  };
}

/** Stops once it has more than a page, or at the deadline. `rest` is then the id before which it has not looked. */
async function scan(
  sql: Sql,
  query: EntriesQuery,
  start: number,
  deadline: number,
): Promise<{ found: Candidate[]; rest?: number }> {
  const { run, actor, from, to, q, limit } = query;
  const isIndexed = run !== undefined || (actor ?? from ?? to) === undefined;
  const found: Candidate[] = [];
  let end = to === undefined || isIndexed ? start : await skipTo(sql, start, endOf(to).getTime() + DISORDER_MS);
  for (let steps = 0; ; steps++) {
    const newest = await entryBefore(sql, end);
    const isTooOld = from !== undefined && steps > 0 && (newest?.atMs ?? 0) < Date.parse(from) - DISORDER_MS;
    if (!newest || isTooOld) return { found };
    if (found.length > limit || (steps > 0 && performance.now() > deadline)) return { found, rest: end };
    const first = isIndexed ? 0 : newest.id - IDS_PER_STEP;
    const wanted = q === undefined ? limit + 1 : PAYLOADS_PER_STEP;
    const all = await candidates(sql, query, first, end, wanted);
    const taken = q === undefined ? all : withinBytes(all);
    const ids = taken.map(({ id }) => id);
    const holding = q === undefined ? undefined : await idsHolding(sql, ids, q);
    found.push(...taken.filter(({ id }) => holding?.has(id) ?? true));
    end = all.length === wanted || taken.length < all.length ? (ids.at(-1) as number) : first;
    // PGlite answers without a turn of the event loop, and requests must still be served.
    await new Promise(setImmediate);
  }
}

/** An id before which are all entries made up to a time. It is found by halving, and has a step to spare. */
async function skipTo(sql: Sql, start: number, timeMs: number): Promise<number> {
  let [low, high] = [0, ((await entryBefore(sql, start))?.id ?? 0) + 1];
  while (high - low > IDS_PER_STEP) {
    const middle = Math.floor((low + high) / 2);
    if (((await entryBefore(sql, middle))?.atMs ?? 0) > timeMs) high = middle;
    else low = middle;
  }
  return Math.min(high + IDS_PER_STEP, start);
}

function withinBytes(entries: Candidate[]): Candidate[] {
  let bytes = 0;
  const over = entries.findIndex((entry) => {
    bytes += entry.bytes;
    return bytes > MAX_BYTES;
  });
  return over === -1 ? entries : entries.slice(0, Math.max(over, 1));
}
