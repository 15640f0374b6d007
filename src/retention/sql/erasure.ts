// Finding and removing one person's data.
import { LINES } from "../../evidence/packs.js";
import type { Sql } from "../../store/db.js";
import { countOf, pksOf } from "./expiry.js";

/** Two patterns for `~*`. The first is quick, and passes all that the second does. */
export type Needle = [quick: string, exact: string];

export const holds = (column: string): string => `CASE WHEN ${column} ~* $1 THEN ${column} ~* $2 END`;
const IDS_PER_SCAN = 2000;

export interface FoundEntry {
  id: number;
  kind: string;
  runPk: number | null;
}

/** Reads every payload, in short statements, so that an embedded store goes on serving. */
export async function* entriesHolding(sql: Sql, needle: Needle): AsyncGenerator<FoundEntry[]> {
  const [last = 0] = await pksOf(sql, "SELECT coalesce(max(id), 0) AS pk FROM audit_entries", []);
  for (let after = 0; after < last; after += IDS_PER_SCAN) {
    await new Promise(setImmediate);
    yield await sql.query<FoundEntry>(
      `SELECT id, kind, run_pk AS "runPk" FROM audit_entries
       WHERE id > $3 AND id <= $4 AND kind NOT IN ('rules', 'expiry', 'erasure') AND ${holds("payload")}`,
      [...needle, after, after + IDS_PER_SCAN],
    );
  }
}

async function tracesOf(sql: Sql, query: string, values: unknown[]): Promise<string[]> {
  return (await sql.query<{ trace_id: string }>(query, values)).map((row) => row.trace_id);
}

export function tracesHolding(sql: Sql, needle: Needle, limit: number): Promise<string[]> {
  return tracesOf(
    sql,
    `SELECT trace_id FROM spans WHERE ${holds("body")} UNION SELECT trace_id FROM changes WHERE ${holds("body")} LIMIT $3`,
    [...needle, limit],
  );
}

export function tracesThatChanged(sql: Sql, rowRef: string, limit: number): Promise<string[]> {
  return tracesOf(sql, "SELECT DISTINCT trace_id FROM changes WHERE row_ref = $1 LIMIT $2", [rowRef, limit]);
}

export function runsNamedAfter(sql: Sql, needle: Needle, limit: number): Promise<number[]> {
  return pksOf(sql, `SELECT pk FROM runs WHERE ${holds("id")} LIMIT $3`, [...needle, limit]);
}

/** A trace that several runs share does not say whose data it holds. Their payloads do. */
export function soleRunsOfTraces(sql: Sql, traceIds: string[]): Promise<number[]> {
  return pksOf(
    sql,
    "SELECT min(run_pk) AS pk FROM run_traces WHERE trace_id = ANY ($1) GROUP BY trace_id HAVING count(*) = 1",
    [traceIds],
  );
}

/** Locks these runs, and those that were merged into them, which hold earlier copies of their evidence. */
export function lockWithMerged(tx: Sql, pks: number[]): Promise<{ pk: number; id: string }[]> {
  return tx.query(
    `WITH RECURSIVE family AS (
       SELECT unnest($1::bigint[]) AS pk UNION SELECT runs.pk FROM runs JOIN family ON runs.merged_into = family.pk)
     SELECT pk, id FROM runs WHERE pk IN (SELECT pk FROM family) ORDER BY pk FOR UPDATE`,
    [pks],
  );
}

/** Every run of these traces is archived, so that none is judged again from what is left. */
export async function eraseTraces(tx: Sql, traceIds: string[]): Promise<{ spans: number; changes: number }> {
  await tx.query("DELETE FROM dirty_traces WHERE trace_id = ANY ($1)", [traceIds]);
  await tx.query(
    `WITH unlinked AS (DELETE FROM run_traces WHERE trace_id = ANY ($1) RETURNING run_pk),
       archived AS (UPDATE runs SET archived = true WHERE pk = ANY (ARRAY(SELECT run_pk FROM unlinked)))
     DELETE FROM run_queue WHERE run_pk = ANY (ARRAY(SELECT run_pk FROM unlinked))`,
    [traceIds],
  );
  const [spans] = await tx.query<{ count: number }>(
    `WITH deleted AS (DELETE FROM spans WHERE trace_id = ANY ($1) RETURNING body) SELECT count(*) FROM deleted, ${LINES}`,
    [traceIds],
  );
  return {
    spans: spans?.count ?? 0,
    changes: await countOf(tx, "DELETE FROM changes WHERE trace_id = ANY ($1)", [traceIds]),
  };
}

/** A run keeps its row, its verdict and the names of its findings. One that never had an entry has nothing to keep. */
export async function emptyRuns(tx: Sql, pks: number[]): Promise<void> {
  await tx.query("DELETE FROM broken_rules WHERE last_run_pk = ANY ($1)", [pks]);
  await tx.query("UPDATE runs SET archived = true, fingerprint = NULL WHERE pk = ANY ($1)", [pks]);
  // Unsalted digests of findings would confirm a guess at a key.
  await tx.query("UPDATE reviews SET findings = '{}' WHERE run_pk = ANY ($1)", [pks]);
  await tx.query("DELETE FROM runs WHERE pk = ANY ($1) AND NOT EXISTS (SELECT FROM audit_entries WHERE run_pk = pk)", [
    pks,
  ]);
}

/** Blanks the free text that lies outside payloads. */
export async function eraseText(tx: Sql, needle: Needle): Promise<Record<string, number>> {
  await tx.query(`DELETE FROM broken_rules WHERE ${holds("error")}`, needle);
  await tx.query(`UPDATE deliveries SET last_error = NULL WHERE ${holds("last_error")}`, needle);
  return {
    runNames: await countOf(
      tx,
      `UPDATE runs SET id = 'erased-' || pk, name = 'erased-' || pk WHERE ${holds("id")}`,
      needle,
    ),
    silenceReasons: await countOf(tx, `UPDATE silences SET reason = '(erased)' WHERE ${holds("reason")}`, needle),
  };
}

/** Blanks the errors that stuck work has met. */
export async function eraseProblems(tx: Sql, needle: Needle): Promise<void> {
  for (const table of ["dirty_traces", "run_queue"]) {
    await tx.query(`UPDATE ${table} SET problem = '(erased)' WHERE ${holds("problem")}`, needle);
  }
}

/** Leaving an incident locks its key, in a table that a store lacks until it is migrated. */
export async function standInForKeyLocks(tx: Sql): Promise<void> {
  if ((await tx.query("SELECT WHERE to_regclass('key_locks') IS NULL")).length === 0) return;
  await tx.script("CREATE TEMPORARY TABLE key_locks (key bigint) ON COMMIT DROP");
}

/** Where a change lies in the journal. */
export interface JournalPlace {
  source: string;
  position: string;
}

export function journalHolding(sql: Sql, needle: Needle): Promise<JournalPlace[]> {
  return sql.query(`SELECT source, position FROM journal WHERE ${holds("body")}`, needle);
}

export function journalOfTable(sql: Sql, table: string, pattern: string): Promise<(JournalPlace & { body: string })[]> {
  return sql.query("SELECT source, position, body FROM journal WHERE table_name = $1 AND body ~ $2", [table, pattern]);
}

/**
 * Deletes these places, and the journal's copies of these traces' changes. The journal then counts as expired up to
 * the last of them, so a lookup that needed one is `inconclusive` and not wrong.
 */
export async function eraseJournal(tx: Sql, places: JournalPlace[], traceIds: string[]): Promise<number> {
  const [row] = await tx.query<{ count: number }>(
    `WITH deleted AS (
       DELETE FROM journal WHERE (source, position) IN (
         SELECT source, position FROM changes WHERE trace_id = ANY ($3)
         UNION SELECT * FROM unnest($1::text[], $2::text[]))
       RETURNING source, at_ms),
     expired AS (
       UPDATE sources SET journal_pruned_ms = greatest(journal_pruned_ms, last_ms + 1)
       FROM (SELECT source, max(at_ms) AS last_ms FROM deleted GROUP BY source) d WHERE name = d.source)
     SELECT count(*) FROM deleted`,
    [places.map(({ source }) => source), places.map(({ position }) => position), traceIds],
  );
  return row?.count ?? 0;
}
