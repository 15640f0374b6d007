import type { Change } from "../../model/change.js";
import type { Sql } from "../../store/db.js";

export type JournalEntry = Pick<Change, "position" | "committedAtMs" | "op" | "key" | "before">;

export async function insertJournal(tx: Sql, source: string, changes: Change[]): Promise<void> {
  if (changes.length === 0) return;
  const rows = changes.map(({ table, position, committedAtMs, op, key, before }) => ({
    name: table,
    position,
    ms: committedAtMs,
    body: JSON.stringify({ op, key, before }),
  }));
  await tx.query(
    `INSERT INTO journal (source, table_name, position, at_ms, body)
     SELECT $1, name, position, ms, body
     FROM json_to_recordset($2::text::json) AS j(name text, position text, ms bigint, body text)
     ON CONFLICT DO NOTHING`,
    [source, JSON.stringify(rows)],
  );
}

/** The changes from a position on, and those after a time. Either may be absent. */
export interface JournalCut {
  fromPosition?: string;
  afterMs?: number;
}

/** For each table and cut, its entries in order, up to a limit. */
export async function readJournal(
  sql: Sql,
  source: string,
  wanted: (JournalCut & { table: string })[],
  limit: number,
): Promise<JournalEntry[][]> {
  const rows = await sql.query<{ index: number; position: string; ms: number; body: string }>(
    `SELECT w.index, j.* FROM json_to_recordset($2::text::json)
       AS w(index int, "table" text, "fromPosition" text, "afterMs" bigint),
     LATERAL (
       (SELECT position, at_ms AS ms, body FROM journal
        WHERE source = $1 AND table_name = w."table" AND position >= w."fromPosition" LIMIT $3)
       UNION
       (SELECT position, at_ms, body FROM journal
        WHERE source = $1 AND table_name = w."table" AND at_ms > w."afterMs" LIMIT $3)) j
     ORDER BY j.position`,
    [source, JSON.stringify(wanted.map((cut, index) => ({ ...cut, index }))), limit],
  );
  const entries = wanted.map((): JournalEntry[] => []);
  for (const { index, position, ms, body } of rows) {
    entries[index]?.push({ ...JSON.parse(body), position, committedAtMs: ms });
  }
  return entries;
}

const PRUNE_ROWS = 20_000;

/** Deletes some entries from before a time, having first said that they are gone. True if there may be more. */
export async function pruneJournal(sql: Sql, source: string, beforeMs: number): Promise<boolean> {
  await sql.query("UPDATE sources SET journal_pruned_ms = greatest(journal_pruned_ms, $2) WHERE name = $1", [
    source,
    beforeMs,
  ]);
  const [deleted] = await sql.query<{ count: number }>(
    `WITH deleted AS (DELETE FROM journal WHERE ctid = ANY (ARRAY(
       SELECT ctid FROM journal WHERE source = $1 AND at_ms < $2 LIMIT ${PRUNE_ROWS})) RETURNING 1)
     SELECT count(*) FROM deleted`,
    [source, beforeMs],
  );
  return deleted?.count === PRUNE_ROWS;
}
