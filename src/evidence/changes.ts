import { hash } from "node:crypto";
import { canonicalJson, type Row } from "../lib/json.js";
import type { Change, Marker } from "../model/change.js";
import type { ScopeKind } from "../model/scope.js";
import type { Sql } from "../store/db.js";
import { IF_ALREADY_DIRTY } from "./dirty-traces.js";

export type MarkedChange = Change & { marker: Marker };

/** Names a row in the index of changes. Key 7 and key "7" are the same row. */
export function rowRef(table: string, key: Row): string {
  const values = Object.entries(key).map(([column, value]) => [
    column,
    typeof value === "string" ? value : canonicalJson(value),
  ]);
  return hash("sha1", canonicalJson([table, Object.fromEntries(values)]), "base64url").slice(0, 16);
}

/** Stores marked changes in the caller's transaction. Storing one twice changes nothing. */
export async function insertChanges(tx: Sql, changes: MarkedChange[], kind: ScopeKind): Promise<void> {
  if (changes.length === 0) return;
  // Bodies travel as lines of one text, as those of spans do.
  await tx.query(
    `WITH inserted AS (
       INSERT INTO changes (trace_id, source, position, canary, row_ref, body)
       SELECT trace, source, position, $1, ref, body
       FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], string_to_array($6, E'\\n'))
         AS c(trace, source, position, ref, body)
       ON CONFLICT DO NOTHING RETURNING trace_id)
     INSERT INTO dirty_traces (trace_id) SELECT DISTINCT trace_id FROM inserted ORDER BY 1 ${IF_ALREADY_DIRTY}`,
    [
      kind === "canary",
      changes.map(({ marker }) => marker.traceId),
      changes.map(({ source }) => source),
      changes.map(({ position }) => position),
      changes.map(({ table, key }) => rowRef(table, key)),
      changes.map((change) => JSON.stringify(change)).join("\n"),
    ],
  );
}

/** The changes of these traces from sources of one kind, each trace's in its sources' order. */
export async function changesOfTraces(sql: Sql, traceIds: string[], kind: ScopeKind): Promise<MarkedChange[]> {
  const rows = await sql.query<{ body: string }>(
    `SELECT body FROM unnest($1::text[]) AS t(id),
       LATERAL (SELECT body FROM changes WHERE trace_id = t.id AND canary = $2 ORDER BY source, position) AS own`,
    [traceIds, kind === "canary"],
  );
  return rows.map(({ body }) => JSON.parse(body));
}

/** Of each trace that has production changes, the first one and how long it has been in the store. */
export async function firstChanges(sql: Sql, traceIds: string[]): Promise<{ change: MarkedChange; ageMs: number }[]> {
  if (traceIds.length === 0) return [];
  const rows = await sql.query<{ body: string; age_ms: number }>(
    `SELECT body, extract(epoch FROM now() - stored_at)::float8 * 1000 AS age_ms
     FROM unnest($1::text[]) AS t(id),
       LATERAL (SELECT * FROM changes WHERE trace_id = t.id AND NOT canary ORDER BY source, position LIMIT 1) AS first`,
    [traceIds],
  );
  return rows.map((row) => ({ change: JSON.parse(row.body), ageMs: row.age_ms }));
}
