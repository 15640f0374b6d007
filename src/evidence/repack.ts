// Packs a trace's spans, and its changes, once they have all come. Live traffic sends them a few at a time, and earlier
// releases stored each by itself.

import type { Sql } from "../store/db.js";
import { ITEMS_EACH, LINES, MAX_PACK_BYTES, MAX_PACKED_LINE_BYTES, SEPARATOR, SPAN_IDS, SPAN_PACK } from "./packs.js";

/** SQL that picks the small rows of each trace in `$1`, where there are several and they fit one pack. */
function loose(table: string, where: string): string {
  return `ctid = ANY (ARRAY(SELECT unnest(rows) FROM unnest($1::text[]) AS t(id), LATERAL (
    SELECT array_agg(ctid) AS rows FROM ${table}
    WHERE trace_id = t.id AND ${where} AND octet_length(body) <= ${MAX_PACKED_LINE_BYTES}
    HAVING count(*) > 1 AND sum(octet_length(body)) <= ${MAX_PACK_BYTES}) AS loose))`;
}

/** Counts and last times stay as they are, so no run is judged again for this. */
export async function repackTraces(tx: Sql, traceIds: string[]): Promise<void> {
  await tx.query(
    `WITH taken AS (DELETE FROM spans WHERE ${loose("spans", "link IS NULL")} RETURNING *)
     INSERT INTO spans (trace_id, scope, stored_at, ${SPAN_PACK.columns})
     SELECT trace_id, scope, max(stored_at), ${SPAN_PACK.values}
     FROM taken, ROWS FROM (unnest(${SPAN_IDS}), ${LINES}, unnest(${ITEMS_EACH})) AS own(id, line, line_items)
     GROUP BY trace_id, scope`,
    [traceIds],
  );
  await tx.query(
    `WITH packs AS (
       SELECT array_agg(DISTINCT row) AS rows, min(position) AS first, sum(line_items) AS items,
         string_agg(line, ${SEPARATOR} ORDER BY position, place) AS body,
         array_agg(line_items ORDER BY position, place) AS items_each
       FROM (SELECT ctid AS row, * FROM changes WHERE ${loose("changes", "body <> ''")}) AS taken,
         ROWS FROM (${LINES}, unnest(${ITEMS_EACH})) WITH ORDINALITY AS own(line, line_items, place)
       GROUP BY trace_id, source, canary)
     UPDATE changes SET body = CASE position WHEN first THEN packs.body ELSE '' END,
       items = CASE position WHEN first THEN packs.items END,
       items_each = CASE position WHEN first THEN packs.items_each END
     FROM packs, unnest(rows) AS row
     WHERE changes.ctid = row AND changes.ctid = ANY (ARRAY(SELECT unnest(rows) FROM packs))`,
    [traceIds],
  );
}
