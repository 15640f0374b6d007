import { hash } from "node:crypto";
import type { Change, Marker } from "../model/change.js";
import { canonicalJson, type Row } from "../model/json.js";
import type { ScopeKind } from "../model/scope.js";
import type { Sql } from "./db.js";
import { markDirty } from "./dirty-traces.js";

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
  const rows = changes.map((change) => ({
    trace: change.marker.traceId,
    source: change.source,
    position: change.position,
    ref: rowRef(change.table, change.key),
    body: JSON.stringify(change),
  }));
  const inserted = await tx.query<{ trace_id: string }>(
    `WITH inserted AS (
       INSERT INTO changes (trace_id, source, position, canary, row_ref, body)
       SELECT trace, source, position, $2, ref, body
       FROM json_to_recordset($1::text::json) AS c(trace text, source text, position text, ref text, body text)
       ON CONFLICT DO NOTHING RETURNING trace_id)
     SELECT DISTINCT trace_id FROM inserted`,
    [JSON.stringify(rows), kind === "canary"],
  );
  await markDirty(
    tx,
    inserted.map((row) => row.trace_id),
  );
}

/** The changes of these traces from sources of one kind, each source's in its own order. */
export async function changesOfTraces(sql: Sql, traceIds: string[], kind: ScopeKind): Promise<MarkedChange[]> {
  const rows = await sql.query<{ body: string }>(
    "SELECT body FROM changes WHERE trace_id = ANY ($1) AND canary = $2 ORDER BY source, position",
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
