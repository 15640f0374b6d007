import type { Scope } from "../model/scope.js";
import type { Span } from "../model/span.js";
import type { Sql } from "../store/db.js";
import { IF_ALREADY_DIRTY } from "./dirty-traces.js";
import { ITEMS_EACH, numberPacks, SEPARATOR, SPAN_COUNT, SPAN_IDS, SPAN_PACK, unpack } from "./packs.js";
import { countItems, WEIGHT, type Weight } from "./weight.js";

/** How far apart in time linked spans of different traces may arrive. */
const LINK_WINDOW = "interval '2 minutes'";

/** Stores spans in packs and marks their traces, in one statement. Storing a span twice changes nothing. */
export async function insertSpans(sql: Sql, scope: Scope, spans: Span[]): Promise<void> {
  const bodies = spans.map((span) => JSON.stringify(span));
  // A linked span is found by its link, and so needs a row of its own.
  const packs = numberPacks(
    bodies,
    spans.map(({ traceId, link }) => (link ? undefined : traceId)),
  );
  // Bodies travel as lines of one text: JSON has no raw line break, and nothing needs escaping twice.
  // Marking locks the traces, and only then are their stored spans read, so two senders of one span take turns.
  // A sort tells new spans from stored ones. A join could be planned as a loop, which a large trace would not survive.
  await sql.query(
    `WITH marked AS (
       INSERT INTO dirty_traces (trace_id)
       SELECT unnest($2::text[]) COLLATE "C"
       UNION SELECT trace_id FROM spans
         WHERE link = ANY (ARRAY(SELECT link FROM unnest($4::text[]) AS link WHERE link IS NOT NULL))
           AND stored_at > now() - ${LINK_WINDOW} AND scope = $1
       ORDER BY 1 ${IF_ALREADY_DIRTY} RETURNING 1),
     first_seen AS (
       SELECT DISTINCT ON (trace_id, id) * FROM (
         SELECT trace_id COLLATE "C", id COLLATE "C", link, line, line_items, pack
         FROM unnest($2::text[], $3::text[], $4::text[], string_to_array($5 COLLATE "C", chr(10)), $6::int[], $7::int[])
           AS given(trace_id, id, link, line, line_items, pack)
         UNION ALL SELECT trace_id, id, NULL, NULL, NULL, -1
         FROM stored_span_ids(CASE WHEN (SELECT count(*) FROM marked) >= 0 THEN $2::text[] END, $1)
       ) AS seen ORDER BY trace_id, id, pack)
     INSERT INTO spans (trace_id, ${SPAN_PACK.columns}, scope, link)
     SELECT trace_id, ${SPAN_PACK.values}, $1, min(link) FROM first_seen WHERE pack >= 0 GROUP BY trace_id, pack`,
    [
      scope,
      spans.map((span) => span.traceId),
      spans.map((span) => span.spanId),
      spans.map((span) => span.link ?? null),
      bodies.join("\n"),
      bodies.map(countItems),
      packs,
    ],
  );
}

/** The spans of one trace in one scope. */
export interface StoredTrace {
  traceId: string;
  scope: Scope;
  spans: Span[];
  /** Spans of other traces that share a link with one of these. */
  linked: Span[];
}

/** Reads whole traces. Measure them first. */
export async function readTraces(sql: Sql, traceIds: string[]): Promise<StoredTrace[]> {
  if (traceIds.length === 0) return [];
  const rows = await sql.query<{ id: string; scope: Scope; bodies: string }>(
    `SELECT t.id, trace.* FROM unnest($1::text[]) AS t(id),
       LATERAL (SELECT scope, string_agg(body, ',') AS bodies FROM spans WHERE trace_id = t.id GROUP BY scope) AS trace`,
    [traceIds],
  );
  return withLinked(
    sql,
    rows.map(({ id, scope, bodies }) => ({ traceId: id, scope, spans: unpack(bodies), linked: [] })),
  );
}

/** Some spans of a trace. */
export interface SpanSelection {
  traceId: string;
  scope: Scope;
  spanIds: string[];
}

/**
 * SQL for the spans of the selections in `$1`. `place` counts from 1.
 * Only the packs that hold one of them are opened. The full join cannot be planned as a loop.
 */
const SELECTED = `(
  WITH wanted AS (
    SELECT trace_id || scope || unnest(ids) AS name, trace_id, scope, place
    FROM ROWS FROM (json_to_recordset($1::text::json) AS ("traceId" text, scope text, "spanIds" text[]))
      WITH ORDINALITY AS w(trace_id, scope, ids, place)),
  held AS (
    SELECT trace_id || scope || id AS name, pack, line FROM (SELECT DISTINCT trace_id, scope FROM wanted) AS t,
      LATERAL (SELECT ctid AS pack, ${SPAN_IDS} AS ids FROM spans WHERE (trace_id, scope) = (t.trace_id, t.scope) OFFSET 0) AS p,
      unnest(ids) WITH ORDINALITY AS i(id, line)),
  by_pack AS (
    SELECT pack, array_agg(place) AS places, array_agg(line) AS lines
    FROM (SELECT * FROM wanted FULL JOIN held USING (name) OFFSET 0) AS met WHERE place IS NOT NULL GROUP BY pack)
  SELECT place, bodies[line] AS body, items[line] AS items, stored_at FROM by_pack,
    LATERAL (SELECT string_to_array(body, ${SEPARATOR}) AS bodies, ${ITEMS_EACH} AS items, stored_at
      FROM spans WHERE ctid = pack OFFSET 0) AS p,
    unnest(places, lines) AS own(place, line)
) AS selected`;

/** Gives a trace for each selection, in order. */
export async function readSelections(sql: Sql, selections: SpanSelection[]): Promise<StoredTrace[]> {
  if (selections.length === 0) return [];
  const rows = await sql.query<{ place: number; bodies: string }>(
    `SELECT place, string_agg(body, ',') AS bodies FROM ${SELECTED} GROUP BY place`,
    [JSON.stringify(selections)],
  );
  const bodies = new Map(rows.map((row) => [row.place - 1, row.bodies]));
  return withLinked(
    sql,
    selections.map(({ traceId, scope }, index) => ({
      traceId,
      scope,
      spans: unpack(bodies.get(index) ?? ""),
      linked: [],
    })),
  );
}

export interface SpansSize extends Weight {
  spans: number;
  /** By the store's clock. Zero where there is none. */
  lastSpanAtMs: number;
}

const SIZE = `${WEIGHT}, coalesce(extract(epoch FROM max(stored_at))::float8 * 1000, 0) AS "lastSpanAtMs"`;

export function measureTraces(sql: Sql, traceIds: string[]): Promise<(SpansSize & { traceId: string })[]> {
  return sql.query(
    `SELECT id AS "traceId", size.* FROM unnest($1::text[]) AS t(id),
       LATERAL (SELECT ${SPAN_COUNT} AS spans, ${SIZE} FROM spans WHERE trace_id = id) AS size`,
    [traceIds],
  );
}

/** In order. A selection none of whose spans is stored has no size. */
export async function measureSelections(sql: Sql, selections: SpanSelection[]): Promise<(SpansSize | undefined)[]> {
  const rows = await sql.query<SpansSize & { place: number }>(
    `SELECT place, count(*) AS spans, ${SIZE} FROM ${SELECTED} GROUP BY place`,
    [JSON.stringify(selections)],
  );
  const sizes = new Map(rows.map(({ place, ...size }) => [place - 1, size]));
  return selections.map((_, index) => sizes.get(index));
}

const OUTLINE_PAGE = { packs: 2000, bytes: 2 * 1024 * 1024 };

/** Reads about the first `maxSpans` spans of a large trace a page at a time, keeping only what tells whose each one is. */
export async function readOutline(sql: Sql, traceId: string, maxSpans: number): Promise<StoredTrace[]> {
  const traces = new Map<Scope, StoredTrace>();
  for (let [read, after] = [0, ["", ""]]; read < maxSpans; ) {
    const page = await sql.query<{ scope: Scope; span_id: string; body: string }>(
      `SELECT scope, span_id, body FROM (
         SELECT *, sum(octet_length(body)) OVER (ORDER BY scope, span_id) - octet_length(body) AS before FROM (
           SELECT scope, span_id, body FROM spans WHERE trace_id = $1 AND (scope, span_id) > ($2, $3)
           ORDER BY scope, span_id LIMIT $4) AS next) AS sized
       WHERE before < $5 ORDER BY scope, span_id`,
      [traceId, ...after, OUTLINE_PAGE.packs, OUTLINE_PAGE.bytes],
    );
    if (page.length === 0) break;
    for (const { scope, span_id, body } of page) {
      const trace = traces.get(scope) ?? { traceId, scope, spans: [], linked: [] };
      traces.set(scope, trace);
      const spans = unpack<Span>(body);
      trace.spans.push(...spans.map(outlineOf));
      read += spans.length;
      after = [scope, span_id];
    }
  }
  return [...traces.values()];
}

function outlineOf({ call, expectation, end, reply: _, ...span }: Span): Span {
  const plain = Object.entries(span).filter(([, value]) => typeof value !== "object");
  return {
    ...(Object.fromEntries(plain) as unknown as Span),
    call: call && { tool: call.tool, ok: call.ok, toolCallId: call.toolCallId },
    expectation: expectation && { changes: [] },
    end,
  };
}

async function withLinked(sql: Sql, traces: StoredTrace[]): Promise<StoredTrace[]> {
  for (const trace of traces.filter(({ spans }) => spans.some((span) => span.link && span.call))) {
    trace.linked = await linkedSpans(sql, trace);
  }
  return traces;
}

async function linkedSpans(sql: Sql, { traceId, scope }: StoredTrace): Promise<Span[]> {
  const rows = await sql.query<{ body: string }>(
    `SELECT other.body FROM spans own JOIN spans other USING (scope, link)
     WHERE own.trace_id = $1 AND scope = $2 AND other.trace_id <> $1
       AND other.stored_at BETWEEN own.stored_at - ${LINK_WINDOW} AND own.stored_at + ${LINK_WINDOW}
     LIMIT 1000`,
    [traceId, scope],
  );
  return rows.map(({ body }) => JSON.parse(body));
}
