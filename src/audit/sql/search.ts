import { PRODUCTION } from "../../model/scope.js";
import type { Sql } from "../../store/db.js";
import { type EntriesQuery, endOf } from "../schemas.js";
import { ofRun } from "./reads.js";

export interface Candidate {
  id: number;
  bytes: number;
}

/** For `~*`, which under the C locale folds only ASCII. */
function patternOf(text: string): string {
  return text.replace(/[^\p{N}A-Za-z]/gu, (sign) => {
    const cases = [sign, sign.toLowerCase(), sign.toUpperCase()].filter((one) => [...one].length === 1);
    return sign < "\x80" ? `\\${sign}` : `(?:${[...new Set(cases)].join("|")})`;
  });
}

/** The newest entries from `first` to just before `end` that pass every filter but that of the payload. */
export function candidates(
  sql: Sql,
  query: EntriesQuery,
  first: number,
  end: number,
  limit: number,
): Promise<Candidate[]> {
  const { kind, run, actor, from, to } = query;
  return sql.query(
    `SELECT id, coalesce(octet_length(payload), 0) AS bytes FROM audit_entries
     WHERE id >= $1 AND id < $2 AND ($4::text IS NULL OR kind = $4)
       AND ($5::text IS NULL OR ${ofRun("(SELECT pk FROM runs WHERE scope = $6 AND id = $5)")})
       AND ($7::text IS NULL OR actor ~* $7)
       AND ($8::timestamptz IS NULL OR at >= $8) AND ($9::timestamptz IS NULL OR at <= $9)
     ORDER BY id DESC LIMIT $3`,
    [first, end, limit, kind, run, PRODUCTION, actor && patternOf(actor), from && new Date(from), to && endOf(to)].map(
      (value) => value ?? null,
    ),
  );
}

/** The text may be a value, whose quotes a payload escapes, or a piece of the JSON itself. */
export async function idsHolding(sql: Sql, ids: number[], text: string): Promise<Set<number>> {
  const spellings = new Set([text, JSON.stringify(text).slice(1, -1)]);
  // A pattern is slow, so it is tried only on payloads that hold the text's longest plain piece.
  const [piece = ""] = (text.match(/[ !#-[\]-~]+/g) ?? []).sort((a, b) => b.length - a.length);
  const rows = await sql.query<{ id: number }>(
    `SELECT id FROM audit_entries WHERE id = ANY ($1::bigint[])
       AND CASE WHEN strpos(lower(payload COLLATE "C"), $3) > 0 THEN payload ~* $2 END`,
    [ids, [...spellings].map(patternOf).join("|"), piece.toLowerCase()],
  );
  return new Set(rows.map(({ id }) => id));
}

/** The newest entry before an id. */
export async function entryBefore(sql: Sql, end: number): Promise<{ id: number; atMs: number } | undefined> {
  const [entry] = await sql.query<{ id: number; atMs: number }>(
    `SELECT id, extract(epoch FROM at)::float8 * 1000 AS "atMs" FROM audit_entries WHERE id < $1 ORDER BY id DESC LIMIT 1`,
    [end],
  );
  return entry;
}
