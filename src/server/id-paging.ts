// Lists and paths of things that are numbered.
import { z } from "zod";
import { cutPage, Limit } from "./paging.js";
import { HttpError } from "./route.js";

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
