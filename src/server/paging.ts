import { z } from "zod";
import { HttpError } from "../lib/errors.js";
import { PRODUCTION } from "../model/scope.js";

export const ScopeQuery = z.object({
  scope: z.string().min(1).default(PRODUCTION).describe("`production`, or `canary:<id>`"),
});

export const Limit = z.coerce.number().int().min(1).max(1000).default(50);

export function pageOf<Item extends z.ZodType>(item: Item) {
  return z.object({
    items: z.array(item),
    next: z.string().nullable().describe("The `cursor` of the next page, or null on the last"),
  });
}

/** Makes a page of rows that were read with a limit of one more than `limit`. */
export function cutPage<Row extends { cursor: string }>(
  rows: Row[],
  limit: number,
): { rows: Row[]; next: string | null } {
  return { rows: rows.slice(0, limit), next: (rows.length > limit && rows[limit - 1]?.cursor) || null };
}

const ID = /^\d{1,15}$/;

export const IdPageQuery = z.object({
  cursor: z.string().regex(ID, "expected the `next` of an earlier page").transform(Number).optional(),
  limit: Limit,
});

/** The number in a path. Anything else names nothing. */
export function idOf(text: string | undefined, what: string): number {
  if (!ID.test(text ?? "")) throw new HttpError(404, `no such ${what}`);
  return Number(text);
}

/** Reads one page, with one row more to tell whether another follows. */
export async function readPage<Query extends { limit: number }, Row extends { cursor: string }>(
  query: Query,
  list: (query: Query) => Promise<Row[]>,
): Promise<{ items: Omit<Row, "cursor">[]; next: string | null }> {
  const { rows, next } = cutPage(await list({ ...query, limit: query.limit + 1 }), query.limit);
  return { items: rows.map(({ cursor: _, ...item }) => item), next };
}
