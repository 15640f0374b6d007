import { hash } from "node:crypto";
import { canonicalJson, type Row } from "../lib/json.js";
import { type Change, type Marker, type Op, SNAPSHOTS } from "../model/change.js";
import type { ScopeKind } from "../model/scope.js";
import type { Sql } from "../store/db.js";
import { IF_ALREADY_DIRTY } from "./dirty-traces.js";
import { ITEMS_EACH, LINES, numberPacks, SEPARATOR, unpack } from "./packs.js";
import { countItems, type Weight } from "./weight.js";

/** SQL for parts of a change, as a `line` of its pack. */
const MARKER_SPAN = `substring(right(line, 120) FROM '"spanId":"(\\w*)"[^{]*$')`;
const BY_COMMENT = `right(line, 120) ~ '"via":"comment"[^{]*$'`;
const TABLE_AND_OP = String.raw`substring(left(line, 2000) FROM '"table":"(?:[^"\\]|\\.)*","op":"\w+"')`;

/** Writes mostly come before their spans. A trace with no span yet is not gathered for this long, unless one comes. */
const SPAN_WAIT = "interval '1 s'";

/** SQL for the change that a row of `changes` stands for, as JSON. Its pack is its own body, or that of an earlier row. */
export const OWN_CHANGE = `(
  SELECT line FROM (
    SELECT body FROM changes earlier
    WHERE (trace_id, source) = (changes.trace_id, changes.source) AND position <= changes.position AND body <> ''
    ORDER BY position DESC) AS packs, ${LINES} AS line
  WHERE strpos(line, '"position":' || to_json(changes.position)::text) > 0 LIMIT 1)`;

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
  // The table and op lead and the marker ends, so that SQL finds them without parsing the rows between.
  const bodies = changes.map(({ table, op, marker, ...rest }) => JSON.stringify({ table, op, ...rest, marker }));
  // A source has one writer at a time. Snapshots have many, and two packs that overlap could leave a change in neither.
  const packs = numberPacks(
    bodies,
    changes.map(({ source, marker }) => (source === SNAPSHOTS ? undefined : marker.traceId + source)),
  );
  // Each change has a row, by which it is counted and found. The first of a pack holds all its lines.
  const isFirst = "row_number() OVER own = 1";
  // Bodies travel as lines of one text, as those of spans do.
  await tx.query(
    `WITH inserted AS (
       INSERT INTO changes (trace_id, source, position, canary, row_ref, body, items, items_each)
       SELECT trace, source, position, $1, ref,
         CASE WHEN ${isFirst} THEN string_agg(body, ${SEPARATOR}) OVER own ELSE '' END,
         CASE WHEN ${isFirst} THEN sum(items) OVER own END,
         CASE WHEN ${isFirst} AND count(*) OVER own > 1 THEN array_agg(items) OVER own END
       FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], string_to_array($6 COLLATE "C", chr(10)), $7::int[], $8::int[])
         AS c(trace, source, position, ref, body, items, pack)
       WHERE NOT EXISTS (SELECT FROM changes WHERE (trace_id, source, position) = (c.trace, c.source, c.position) OFFSET 0)
       WINDOW own AS (PARTITION BY pack ORDER BY position COLLATE "C" ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
       ON CONFLICT DO NOTHING RETURNING trace_id)
     INSERT INTO dirty_traces (trace_id, marked_at)
     SELECT trace_id, now() + CASE WHEN EXISTS (SELECT FROM spans WHERE trace_id = t.trace_id OFFSET 0) THEN '0' ELSE ${SPAN_WAIT} END
     FROM (SELECT DISTINCT trace_id FROM inserted) AS t ORDER BY 1 ${IF_ALREADY_DIRTY}`,
    [
      kind === "canary",
      changes.map(({ marker }) => marker.traceId),
      changes.map(({ source }) => source),
      changes.map(({ position }) => position),
      changes.map(({ table, key }) => rowRef(table, key)),
      bodies.join("\n"),
      bodies.map(countItems),
      packs,
    ],
  );
}

/** The changes of these traces from sources of one kind. */
export async function changesOfTraces(sql: Sql, traceIds: string[], kind: ScopeKind): Promise<MarkedChange[]> {
  const rows = await sql.query<{ body: string }>(
    `SELECT body FROM unnest($1::text[]) AS t(id),
       LATERAL (SELECT body FROM changes WHERE trace_id = t.id AND canary = $2 AND body <> '' ORDER BY source, position) AS own`,
    [traceIds, kind === "canary"],
  );
  return rows.flatMap(({ body }) => unpack<MarkedChange>(body));
}

/** Of each trace that has production changes, the first one and how long it has been in the store. */
export async function firstChanges(sql: Sql, traceIds: string[]): Promise<{ change: MarkedChange; ageMs: number }[]> {
  if (traceIds.length === 0) return [];
  const rows = await sql.query<{ body: string; age_ms: number }>(
    `SELECT split_part(body, ${SEPARATOR}, 1) AS body, extract(epoch FROM now() - stored_at)::float8 * 1000 AS age_ms
     FROM unnest($1::text[]) AS t(id),
       LATERAL (SELECT * FROM changes WHERE trace_id = t.id AND NOT canary AND body <> '' ORDER BY source, position LIMIT 1) AS first`,
    [traceIds],
  );
  return rows.map((row) => ({ change: JSON.parse(row.body), ageMs: row.age_ms }));
}

/** The changes of one trace that carry these spans' markers. */
export async function changesOfSpans(
  sql: Sql,
  traceId: string,
  spanIds: string[],
  kind: ScopeKind,
): Promise<MarkedChange[]> {
  const rows = await sql.query<{ body: string }>(
    `SELECT line AS body FROM changes, ${LINES} AS line
     WHERE trace_id = $1 AND canary = $2 AND ${MARKER_SPAN} IN (SELECT unnest($3::text[]))`,
    [traceId, kind === "canary", spanIds],
  );
  return rows.map(({ body }) => JSON.parse(body));
}

/** All the changes that carry one span's marker. */
export interface MarkerSize extends Weight {
  traceId: string;
  spanId: string;
  byComment: boolean;
  changes: number;
  /** By the store's clock. */
  lastChangeAtMs: number;
  ageMs: number;
}

export async function measureMarkers(sql: Sql, traceIds: string[]): Promise<MarkerSize[]> {
  if (traceIds.length === 0) return [];
  return sql.query(
    `SELECT trace_id AS "traceId", ${MARKER_SPAN} AS "spanId", bool_or(${BY_COMMENT}) AS "byComment",
       count(*) AS changes, sum(octet_length(line))::float8 AS bytes, coalesce(sum(line_items), 0)::float8 AS items,
       extract(epoch FROM max(stored_at))::float8 * 1000 AS "lastChangeAtMs",
       extract(epoch FROM now() - max(stored_at))::float8 * 1000 AS "ageMs"
     FROM changes, ROWS FROM (${LINES}, unnest(${ITEMS_EACH})) AS own(line, line_items)
     WHERE trace_id = ANY ($1) AND body <> '' GROUP BY 1, 2`,
    [traceIds],
  );
}

/** How many rows each marker of a trace wrote, by table. It reads no row into memory. */
export async function countChanges(
  sql: Sql,
  traceId: string,
  kind: ScopeKind,
): Promise<{ spanId: string; table: string; op: Op; rows: number }[]> {
  const rows = await sql.query<{ spanId: string; what: string; rows: number }>(
    `SELECT ${MARKER_SPAN} AS "spanId", ${TABLE_AND_OP} AS what, count(*) AS rows
     FROM changes, ${LINES} AS line WHERE trace_id = $1 AND canary = $2 GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2`,
    [traceId, kind === "canary"],
  );
  return rows.map(({ what, ...row }) => ({ ...row, ...JSON.parse(`{${what}}`) }));
}
