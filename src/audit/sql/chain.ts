import type { Sql } from "../../store/db.js";
import type { Batch, Entry, EntryHead } from "../chain.js";
import type { Checkpoint } from "../schemas.js";

/** As `Date.toISOString` writes it. The era is added before year 1, so that no two times read alike. */
export const isoTime = (column: string): string =>
  `concat(to_char(${column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'), CASE WHEN ${column} < '0001-01-01Z' THEN ' BC' END)`;

const HEAD = `e.id, ${isoTime("e.at")} AS at, e.kind, e.scope, e.run_pk AS "runPk", e.actor, e.digest`;
const CHECKPOINT = `batch, entries, ${isoTime("at")} AS at, hash, key, signature`;
const BATCH = `${CHECKPOINT}, previous, to_json(entry_ids) AS "entryIds", leaves`;
const PAGE_BYTES = 4 * 1024 * 1024;

/** Held to the end of the transaction. Only sealers ask for it. */
export async function lockChain(tx: Sql, wait: boolean): Promise<boolean> {
  const [row] = await tx.query<{ held: unknown }>(
    `SELECT ${wait ? "pg_advisory_xact_lock" : "pg_try_advisory_xact_lock"}(hashtext('writewatch sealer')) AS held`,
  );
  return row?.held !== false;
}

export async function unsealedIds(sql: Sql, after: number, limit: number): Promise<number[]> {
  const rows = await sql.query<{ id: number }>(
    "SELECT entry_id AS id FROM audit_unsealed WHERE entry_id > $1 ORDER BY 1 LIMIT $2",
    [after, limit],
  );
  return rows.map(({ id }) => id);
}

export async function countUnsealed(sql: Sql): Promise<number> {
  const [row] = await sql.query<{ count: number }>("SELECT count(*) FROM audit_unsealed");
  return row?.count ?? 0;
}

export function entryHeads(sql: Sql, ids: number[]): Promise<EntryHead[]> {
  return sql.query(`SELECT ${HEAD} FROM audit_entries e WHERE id = ANY ($1::bigint[])`, [ids]);
}

export async function insertBatch(tx: Sql, batch: Batch): Promise<void> {
  const { entries, at, previous, entryIds, leaves, hash, key, signature } = batch;
  await tx.query(
    `WITH sealed AS (DELETE FROM audit_unsealed WHERE entry_id = ANY ($5::bigint[]))
     INSERT INTO audit_batches (batch, entries, at, previous, entry_ids, id_range, leaves, hash, key, signature)
     VALUES ($1, $2, $3, $4, $5, int8range($5[1], $5[cardinality($5)], '[]'), $6, $7, $8, $9)`,
    [batch.batch, entries, new Date(at), previous, entryIds, leaves, hash, key, signature],
  );
}

export async function latestCheckpoint(sql: Sql): Promise<Checkpoint | undefined> {
  return (await sql.query<Checkpoint>(`SELECT ${CHECKPOINT} FROM audit_batches ORDER BY batch DESC LIMIT 1`))[0];
}

export async function checkpointAt(sql: Sql, batch: number): Promise<Checkpoint | undefined> {
  return (await sql.query<Checkpoint>(`SELECT ${CHECKPOINT} FROM audit_batches WHERE batch = $1`, [batch]))[0];
}

async function selectBatches(sql: Sql, clauses: string, values: unknown[]): Promise<Batch[]> {
  const rows = await sql.query<Batch>(`SELECT ${BATCH} FROM audit_batches ${clauses}`, values);
  // PGlite gives a plain Uint8Array.
  return rows.map((row) => ({ ...row, leaves: Buffer.from(row.leaves) }));
}

export function batchesBetween(sql: Sql, first: number, last: number, limit: number): Promise<Batch[]> {
  return selectBatches(sql, "WHERE batch BETWEEN $1 AND $2 ORDER BY batch LIMIT $3", [first, last, limit]);
}

/** The batches that hold any of these entries. */
export function batchesOfEntries(sql: Sql, ids: number[]): Promise<Batch[]> {
  const holding = `SELECT batch FROM unnest($1::bigint[]) AS id,
    LATERAL (SELECT batch FROM audit_batches WHERE id_range @> id AND id = ANY (entry_ids) OFFSET 0) AS own`;
  return selectBatches(sql, `WHERE batch = ANY (ARRAY(${holding})) ORDER BY batch`, [ids]);
}

/** By batch, the one that the store has before it. */
export async function batchesBefore(sql: Sql, batches: number[]): Promise<Map<number, Pick<Batch, "batch" | "hash">>> {
  const rows = await sql.query<{ next: number; batch: number; hash: string }>(
    `SELECT next, batch, hash FROM unnest($1::bigint[]) AS next,
       LATERAL (SELECT batch, hash FROM audit_batches WHERE batch < next ORDER BY batch DESC LIMIT 1) AS before`,
    [batches],
  );
  return new Map(rows.map(({ next, ...before }) => [next, before]));
}

export async function unsealedAmong(sql: Sql, ids: number[]): Promise<Set<number>> {
  const rows = await sql.query<{ id: number }>(
    "SELECT entry_id AS id FROM audit_unsealed WHERE entry_id = ANY ($1::bigint[])",
    [ids],
  );
  return new Set(rows.map(({ id }) => id));
}

/** The newest ids from `first` to just before `end` that are sealed or wait to be, and have no entry. */
export async function removedIds(sql: Sql, first: number, end: number, limit: number): Promise<number[]> {
  const rows = await sql.query<{ id: number }>(
    `SELECT id FROM (
       SELECT unnest(entry_ids) AS id FROM audit_batches WHERE id_range && int8range($1, $2)
       UNION ALL SELECT entry_id FROM audit_unsealed WHERE entry_id >= $1 AND entry_id < $2) AS due
     WHERE id >= $1 AND id < $2 AND NOT EXISTS (SELECT FROM audit_entries e WHERE e.id = due.id OFFSET 0)
     ORDER BY id DESC LIMIT $3`,
    [first, end, limit],
  );
  return rows.map(({ id }) => id);
}

/** The id under which an entry with this hash was sealed. It reads the whole chain. */
export async function idOfLeaf(sql: Sql, leaf: Buffer): Promise<number | undefined> {
  const [row] = await sql.query<{ id: number }>(
    `SELECT entry_ids[position($1::bytea IN leaves) / length($1) + 1] AS id
     FROM audit_batches WHERE position($1 IN leaves) > 0 LIMIT 1`,
    [leaf],
  );
  return row?.id;
}

/** SQL for a column of review `v`. A store of format 1 lacks it, and is verified without being migrated. */
const WITHDRAWN_BY = "(to_json(v) ->> 'withdrawn_by')::bigint";

export interface EntryWithRun extends Entry {
  /** The row of its run, read in the same instant. */
  run: { id: string; scope: string; verdict: string; silent: boolean; revision: number; entryId: number | null } | null;
  /** Of a review, its row in `reviews`. Of a withdrawal, the row that it took back. */
  review: { entryId: number; decision: string; revision: number } | null;
}

/** Those of the entries that exist, in id order. However large the payloads, few are in memory at once. */
export async function* readEntries(sql: Sql, ids: number[]): AsyncGenerator<EntryWithRun> {
  const pages = await sql.query<{ ids: number[] }>(
    `SELECT json_agg(id) AS ids FROM (
       SELECT id, sum(coalesce(octet_length(payload), 0)) OVER (ORDER BY id) / $2 AS page
       FROM audit_entries WHERE id = ANY ($1::bigint[])) sized
     GROUP BY page ORDER BY page`,
    [ids, PAGE_BYTES],
  );
  for (const page of pages) {
    // PGlite answers without a turn of the event loop, and requests must still be served.
    await new Promise(setImmediate);
    yield* await sql.query<EntryWithRun>(
      `SELECT ${HEAD}, salt, payload, removed_by AS "removedBy",
         (SELECT json_build_object('id', id, 'scope', scope, 'verdict', verdict, 'silent', silent, 'revision', revision,
            'entryId', entry_id) FROM runs WHERE pk = e.run_pk) AS run,
         CASE kind WHEN 'review' THEN (SELECT json_build_object('entryId', entry_id, 'decision', decision, 'revision', revision)
           FROM reviews v WHERE run_pk = e.run_pk AND e.id IN (entry_id, ${WITHDRAWN_BY}) ORDER BY entry_id DESC LIMIT 1) END AS review
       FROM audit_entries e WHERE id = ANY ($1::bigint[]) ORDER BY id`,
      [page.ids],
    );
  }
}

export async function readEntry(sql: Sql, id: number): Promise<EntryWithRun | undefined> {
  for await (const entry of readEntries(sql, [id])) return entry;
  return undefined;
}

/** The first entry that is neither sealed nor waiting to be. The search runs only when the counts disagree. */
export async function firstStrayEntry(sql: Sql): Promise<number | undefined> {
  const [row] = await sql.query<{ id: number | null }>(
    `SELECT CASE WHEN (SELECT count(*) FROM audit_entries)
                   <> (SELECT count(*) FROM audit_unsealed) + (SELECT coalesce(max(entries), 0) FROM audit_batches)
       THEN (SELECT min(id) FROM (
         SELECT id FROM audit_entries EXCEPT SELECT entry_id FROM audit_unsealed
         EXCEPT SELECT unnest(entry_ids) FROM audit_batches) strays) END AS id`,
  );
  return row?.id ?? undefined;
}

export interface MisledRun {
  id: string;
  latest: number | null;
  /** What its row has, and its entries do not. */
  fault: "verdict" | "revisions" | "review" | "withdrawal";
}

/** SQL for the entry that took review `v` back. Only the latest can be, so that is the next one, if it decides nothing. */
const WITHDRAWAL = `(
  SELECT id FROM (
    SELECT min(id) AS id FROM (SELECT id, kind FROM audit_entries WHERE run_pk = v.run_pk OFFSET 0) AS own
    WHERE kind = 'review' AND id > v.entry_id) AS next
  WHERE NOT EXISTS (SELECT FROM reviews WHERE (run_pk, entry_id) = (v.run_pk, next.id)))`;

/** The first run, or this one, whose row does not follow from the entries that are filed under it. */
export async function firstMisledRun(sql: Sql, pk?: number): Promise<MisledRun | undefined> {
  // One index probe a run. Given a join, the planner expects an early match, and compares every run with every entry.
  const [row] = await sql.query<MisledRun>(
    `SELECT * FROM (
       SELECT r.id, e.latest, CASE
         WHEN r.entry_id IS DISTINCT FROM e.latest OR (e.latest IS NULL AND r.verdict <> 'pending') THEN 'verdict'
         WHEN e.revisions < r.revision THEN 'revisions'
         WHEN r.review IS NOT NULL AND r.review IS DISTINCT FROM (
           SELECT CASE WHEN ${WITHDRAWN_BY} IS NULL THEN decision END FROM reviews v WHERE run_pk = r.pk
           ORDER BY entry_id DESC LIMIT 1) THEN 'review'
         WHEN EXISTS (SELECT FROM reviews v WHERE v.run_pk = r.pk AND NOT EXISTS (
           SELECT FROM audit_entries WHERE id = v.entry_id AND run_pk = v.run_pk AND kind = 'review' OFFSET 0)) THEN 'review'
         WHEN EXISTS (SELECT FROM reviews v WHERE v.run_pk = r.pk AND ${WITHDRAWN_BY} IS DISTINCT FROM ${WITHDRAWAL} OFFSET 0)
           THEN 'withdrawal'
         END AS fault
       FROM runs r, LATERAL (SELECT max(id) AS latest, count(*) AS revisions FROM (
         SELECT id FROM audit_entries WHERE run_pk = r.pk AND kind = 'verdict' OFFSET 0) AS own) e
       WHERE $1::bigint IS NULL OR r.pk = $1 ORDER BY r.pk OFFSET 0) AS checked
     WHERE fault IS NOT NULL LIMIT 1`,
    [pk ?? null],
  );
  return row;
}
