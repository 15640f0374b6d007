// Reads as little as it can of verdicts' audit entries, each of which holds a run's whole evidence.
import type { AuditEntry } from "../../audit/entries.js";
import type { Sql } from "../../store/db.js";

/** The size in bytes of each payload that is still there. Postgres knows it without unpacking. */
export async function payloadSizes(sql: Sql, entryIds: number[]): Promise<Map<number, number>> {
  const rows = await sql.query<{ id: number; bytes: number }>(
    "SELECT id, octet_length(payload) AS bytes FROM audit_entries WHERE id = ANY ($1::bigint[]) AND payload IS NOT NULL",
    [entryIds],
  );
  return new Map(rows.map(({ id, bytes }) => [id, bytes]));
}

export function payloadStarts(sql: Sql, entryIds: number[], length: number): Promise<{ id: number; start: string }[]> {
  return sql.query(
    "SELECT id, substr(payload, 1, $2) AS start FROM audit_entries WHERE id = ANY ($1::bigint[]) AND payload IS NOT NULL",
    [entryIds, length],
  );
}

/**
 * Whether each entry holds all these pieces of lower-case ASCII, in any case.
 * The answer ends early, with the entry that takes it past `maxBytes`.
 */
export async function entriesHold(
  sql: Sql,
  entryIds: (number | null)[],
  pieces: string[],
  maxBytes: number,
): Promise<boolean[]> {
  const holds = pieces.map((_, index) => ` AND strpos(lower(payload COLLATE "C"), $${index + 3}) > 0`).join("");
  const rows = await sql.query<{ holds: boolean }>(
    `SELECT payload IS NOT NULL${holds} AS holds FROM (
       SELECT place, payload, sum(octet_length(payload)) OVER earlier AS before
       FROM unnest($1::bigint[]) WITH ORDINALITY AS wanted(id, place)
         LEFT JOIN LATERAL (SELECT payload FROM audit_entries WHERE id = wanted.id OFFSET 0) AS entry ON true
       WINDOW earlier AS (ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) AS sized
     WHERE coalesce(before, 0) < $2 ORDER BY place`,
    [entryIds, maxBytes, ...pieces],
  );
  return rows.map((row) => row.holds);
}

export type Judging = Pick<AuditEntry, "id" | "at" | "kind">;

/** A run's revisions up to one entry, and the agent's own checks, oldest first. */
export function judgingsOf(sql: Sql, runPk: number, lastVerdict: number | null): Promise<Judging[]> {
  return sql.query(
    `SELECT id, at, kind FROM audit_entries
     WHERE run_pk = $1 AND (kind = 'verify' OR (kind = 'verdict' AND id <= $2)) ORDER BY id`,
    [runPk, lastVerdict],
  );
}
