// How nodes share out work. A row is leased until its `leased_until`, and is free again if its node dies.

import { coalesce } from "../lib/concurrency.js";
import type { Sql } from "./db.js";

/** SQL that is true of a row which no node holds. */
export const LEASE_IS_FREE = "(leased_until IS NULL OR leased_until < now())";

/** SQL for the end of a lease that starts now. */
export const leaseEnd = (ms: number): string => `clock_timestamp() + interval '${ms} ms'`;

/** SQL for when to try work again that has failed by itself. A first failure may have been a passing one. */
export const NEXT_TRY = "now() + CASE WHEN problem IS NULL THEN interval '1 s' ELSE interval '30 s' END";

/** SQL that reads the first free rows of a queue, and locks them. Nodes pass over each other's rows without waiting. */
export function nextInQueue(queue: {
  select: string;
  from: string;
  where: string;
  orderBy: string;
  limit: string;
}): string {
  return `SELECT ${queue.select} FROM ${queue.from} WHERE ${LEASE_IS_FREE} AND ${queue.where}
    ORDER BY ${queue.orderBy} LIMIT ${queue.limit} FOR UPDATE SKIP LOCKED`;
}

/** Renews a lease for as long as some work takes. The work's signal fires on `stop`, and when a renewal throws. */
export async function holdLease<T>(
  lease: { renew(): Promise<void>; everyMs: number; stop: AbortSignal },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const holding = new AbortController();
  const stop = (): void => holding.abort(lease.stop.reason);
  // A renewal may wait behind the work's own transaction. One at a time, or they would use up the store's pool.
  const renew = coalesce(lease.renew);
  const renewing = setInterval(() => renew().catch((error) => holding.abort(error)), lease.everyMs);
  lease.stop.addEventListener("abort", stop);
  if (lease.stop.aborted) stop();
  try {
    return await work(holding.signal);
  } finally {
    clearInterval(renewing);
    lease.stop.removeEventListener("abort", stop);
  }
}

/** Locks any number of names until the transaction ends, in an order that all nodes share. */
export async function lockKeys(tx: Sql, keys: string[]): Promise<void> {
  if (keys.length === 0) return;
  const digests = "SELECT DISTINCT hashtextextended(key, 0) FROM unnest($1::text[]) AS key ORDER BY 1";
  await tx.query(`INSERT INTO key_locks ${digests}`, [keys]);
  await tx.query(`DELETE FROM key_locks WHERE key = ANY (ARRAY(${digests}))`, [keys]);
}
