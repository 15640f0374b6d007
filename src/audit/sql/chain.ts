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

export async function batchOfEntry(sql: Sql, id: number): Promise<Batch | undefined> {
  return (await selectBatches(sql, "WHERE id_range @> $1::bigint AND $1 = ANY (entry_ids)", [id]))[0];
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

export interface EntryWithRun extends Entry {
  /** The row of its run, read in the same instant. */
  run: { id: string; verdict: string; silent: boolean; revision: number; entryId: number | null } | null;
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
         (SELECT json_build_object('id', id, 'verdict', verdict, 'silent', silent, 'revision', revision, 'entryId', entry_id)
          FROM runs WHERE pk = e.run_pk) AS run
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

/** The first run that does not point at its latest verdict entry, or has a verdict and no entry. */
export async function firstMisledRun(sql: Sql): Promise<{ id: string; latest: number | null } | undefined> {
  // One index probe a run. Given a join, the planner expects an early match, and compares every run with every entry.
  const [row] = await sql.query<{ id: string; latest: number | null }>(
    `SELECT r.id, e.latest FROM runs r,
       LATERAL (SELECT max(id) AS latest FROM (
         SELECT id FROM audit_entries WHERE run_pk = r.pk AND kind = 'verdict' OFFSET 0) AS own) e
     WHERE r.entry_id IS DISTINCT FROM e.latest OR (e.latest IS NULL AND r.verdict <> 'pending')
     ORDER BY r.pk LIMIT 1`,
  );
  return row;
}
