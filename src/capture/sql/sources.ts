import type { Db, Sql } from "../../store/db.js";
import { LEASE_IS_FREE, leaseEnd } from "../../store/lease.js";
import type { Progress, TableGap } from "../feed.js";

export interface Gap {
  fromMs: number;
  toMs: number;
  reason: string;
}

export interface SourceState {
  reader: string;
  held: boolean;
  problem: string | null;
  generation: number;
  progress?: Progress;
  journalSince: Record<string, number>;
  journalPrunedMs: number;
  gaps: Gap[];
  /** Oldest first. */
  tableGaps: TableGap[];
  surveyVersion: number;
}

/** One node's turn at capturing a source. Nothing is written in its name once another has taken over. */
export interface Lease {
  source: string;
  holder: string;
}

const LEASE = leaseEnd(10_000);

/** The source as stored, or undefined before any node has tried to capture it. */
export async function readSource(sql: Sql, name: string): Promise<SourceState | undefined> {
  const [row] = await sql.query<SourceState & { cursor: string | null; mark: string; atMs: number }>(
    `SELECT reader, NOT ${LEASE_IS_FREE} AS held, problem, generation, cursor, mark::text, at_ms AS "atMs",
       journal_since AS "journalSince", journal_pruned_ms AS "journalPrunedMs",
       (SELECT coalesce(json_agg(json_build_object('fromMs', from_ms, 'toMs', to_ms, 'reason', reason)
          ORDER BY generation), '[]') FROM source_gaps WHERE source = name) AS gaps,
       (SELECT coalesce(json_agg(json_build_object('table', table_name, 'fromMs', from_ms, 'toMs', to_ms, 'reason', reason,
          'lost', lost) ORDER BY to_ms), '[]') FROM table_gaps WHERE source = name) AS "tableGaps",
       coalesce((SELECT version FROM source_surveys WHERE source = name), 0) AS "surveyVersion"
     FROM sources WHERE name = $1`,
    [name],
  );
  if (!row) return undefined;
  const { cursor, mark, atMs, ...state } = row;
  return { ...state, progress: cursor === null ? undefined : { cursor, mark: BigInt(mark), atMs } };
}

/** Takes a source whose lease has run out. `force` is for where no other node can be. */
export async function takeLease(sql: Sql, { source, holder }: Lease, force: boolean): Promise<boolean> {
  const rows = await sql.query(
    `INSERT INTO sources (name, holder, leased_until)
     SELECT $1, $2, ${LEASE} WHERE $3 OR NOT EXISTS (SELECT FROM sources WHERE name = $1 AND NOT ${LEASE_IS_FREE})
     ON CONFLICT (name) DO UPDATE SET holder = $2, leased_until = ${LEASE} WHERE $3 OR sources.leased_until <= now()
     RETURNING 1`,
    [source, holder, force],
  );
  return rows.length > 0;
}

async function asHolder(sql: Sql, lease: Lease, set: string, values: unknown[] = []): Promise<void> {
  const rows = await sql.query(`UPDATE sources SET ${set} WHERE name = $1 AND holder = $2 RETURNING 1`, [
    lease.source,
    lease.holder,
    ...values,
  ]);
  if (rows.length === 0) throw new Error("another node has taken over");
}

export function renewLease(sql: Sql, lease: Lease): Promise<void> {
  return asHolder(sql, lease, `leased_until = ${LEASE}`);
}

export async function releaseLease(sql: Sql, lease: Lease, problem: string | null): Promise<void> {
  await sql.query(
    "UPDATE sources SET holder = NULL, leased_until = '-infinity', problem = $3 WHERE name = $1 AND holder = $2",
    [lease.source, lease.holder, problem],
  );
}

/** Moves the watermark. It throws if the lease has passed to another, which undoes the caller's transaction. */
export function saveProgress(
  sql: Sql,
  lease: Lease,
  { cursor, mark, atMs }: Progress,
  journalSince: Record<string, number>,
): Promise<void> {
  return asHolder(
    sql,
    lease,
    `cursor = $3, mark = $4::text::numeric, at_ms = $5, journal_since = $6::text::jsonb, problem = NULL,
     leased_until = ${LEASE}`,
    [cursor, String(mark), atMs, JSON.stringify(journalSince)],
  );
}

/** Records a gap, which begins the given generation. */
export async function saveGap(tx: Sql, lease: Lease, generation: number, gap: Gap): Promise<void> {
  await asHolder(tx, lease, "generation = $3", [generation]);
  await tx.query("INSERT INTO source_gaps (source, generation, from_ms, to_ms, reason) VALUES ($1, $2, $3, $4, $5)", [
    lease.source,
    generation,
    gap.fromMs,
    gap.toMs,
    gap.reason,
  ]);
}

export async function forgetSource(sql: Sql, name: string): Promise<void> {
  await sql.query("WITH gone AS (DELETE FROM sources WHERE name = $1) DELETE FROM journal WHERE source = $1", [name]);
}

/** A transaction that the server ends if its node freezes, so that its locks cannot block the next holder. */
export function holderTransaction(db: Db, work: (tx: Sql) => Promise<void>): Promise<void> {
  return db.transaction(async (tx) => {
    if (!db.embedded) await tx.script("SET LOCAL idle_in_transaction_session_timeout = '10s'");
    await work(tx);
  });
}
