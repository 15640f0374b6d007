import { z } from "zod";
import { PRODUCTION } from "../model/scope.js";

export const ScopeQuery = z.object({
  scope: z.string().min(1).default(PRODUCTION).describe("`production`, or `canary:<id>`"),
});

export const Limit = z.coerce.number().int().min(1).max(1000).default(50);

export const Time = z.iso.datetime({ offset: true });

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
