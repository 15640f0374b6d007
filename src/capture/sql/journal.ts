import { identical } from "../../engine/cel/equality.js";
import { canonicalJson } from "../../lib/json.js";
import type { Change } from "../../model/change.js";
import type { Sql } from "../../store/db.js";

export type JournalEntry = Pick<Change, "position" | "committedAtMs" | "op" | "key" | "before"> & {
  /** Kept only where the key changed, to tell two rows that swapped keys from one that moved twice. */
  after?: Change["after"];
};

export function changesKey({ key, before }: Pick<Change, "key" | "before">): boolean {
  return (
    before !== null &&
    Object.keys(key).some(
      (column) => key[column] !== before[column] && canonicalJson(key[column]) !== canonicalJson(before[column]),
    )
  );
}

/** The columns by which a change can have taken its row out of a lookup. Null where it can have by any. */
function changedColumns(change: Change): string[] | null {
  const { op, key, before, after } = change;
  if (Object.keys(key).length === 0) return null;
  if (op === "insert") return [];
  if (!before || !after || changesKey(change)) return null;
  return Object.keys(before).filter((column) => !identical(before[column], after[column]));
}

export async function insertJournal(tx: Sql, source: string, changes: Change[]): Promise<void> {
  if (changes.length === 0) return;
  const rows = changes.map((change) => ({
    name: change.table,
    position: change.position,
    ms: change.committedAtMs,
    key: canonicalJson(change.key),
    changed: changedColumns(change),
  }));
  const bodies = changes.map(({ op, key, before, after }) =>
    JSON.stringify({ op, key, before, after: changesKey({ key, before }) ? after : undefined }),
  );
  await tx.query(
    `INSERT INTO journal (source, table_name, position, at_ms, row_key, changed, body)
     SELECT $1, * FROM ROWS FROM (
       json_to_recordset($2::text::json) AS (name text, position text, ms bigint, key text, changed text[]),
       string_to_table($3::text COLLATE "C", chr(10))) AS j
     ON CONFLICT DO NOTHING`,
    [source, JSON.stringify(rows), bodies.join("\n")],
  );
}

/** The changes from a position on, and those after a time. Either may be absent. */
export interface JournalCut {
  fromPosition?: string;
  afterMs?: number;
}

/** The entries of these rows, and those that can have taken any row out of a lookup by these columns. */
export interface JournalFilter {
  /** As canonical JSON. */
  keys: string[];
  columns: string[];
}

const PAGE = { entries: 5000, bytes: 2 * 1024 * 1024 };

/** A table's entries from a cut on, in order, a page at a time. Some from just before the cut may be among them. */
export async function* readJournal(
  sql: Sql,
  source: string,
  table: string,
  cut: JournalCut,
  filter: JournalFilter,
): AsyncGenerator<JournalEntry[]> {
  const own = "journal WHERE source = $1 AND table_name = $2";
  // Adding empty text keeps the planner from walking the primary key from its start.
  const firstAfter = `(SELECT min(position || '') FROM ${own} AND at_ms > $4::bigint)`;
  let [from, afterMs] = [cut.fromPosition, cut.afterMs];
  for (;;) {
    const rows = await sql.query<{ position: string; ms: number; body: string; through: number }>(
      `SELECT * FROM (
         SELECT position, at_ms AS ms, body, sum(octet_length(body)) OVER (ORDER BY position) AS through FROM (
           SELECT * FROM ${own} AND position >= least($3::text COLLATE "C", ${firstAfter})
             AND (changed IS NULL OR changed && $5::text[] OR row_key = ANY ($6::text[]))
           ORDER BY position LIMIT ${PAGE.entries}) AS next) AS sized
       WHERE through - octet_length(body) < ${PAGE.bytes} ORDER BY position`,
      [source, table, from ?? null, afterMs ?? null, filter.columns, filter.keys],
    );
    yield rows.map(({ position, ms, body }) => ({ ...JSON.parse(body), position, committedAtMs: ms }));
    const last = rows.at(-1);
    if (!last || (rows.length < PAGE.entries && last.through < PAGE.bytes)) return;
    [from, afterMs] = [`${last.position} `, undefined];
    // PGlite answers without a turn of the event loop, and requests must still be served.
    await new Promise(setImmediate);
  }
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
