import type { Scope } from "../model/scope.js";
import type { Span } from "../model/span.js";
import type { Sql } from "../store/db.js";
import { IF_ALREADY_DIRTY } from "./dirty-traces.js";

/** How far apart in time linked spans of different traces may arrive. */
const LINK_WINDOW = "interval '2 minutes'";

/** Stores spans and marks their traces, in one statement. Storing a span twice changes nothing. */
export async function insertSpans(sql: Sql, scope: Scope, spans: Span[]): Promise<void> {
  // Bodies travel as lines of one text: JSON has no raw line break, and nothing needs escaping twice.
  await sql.query(
    `WITH inserted AS (
       INSERT INTO spans (trace_id, scope, span_id, link, body)
       SELECT trace_id, $1, span_id, link, body
       FROM unnest($2::text[], $3::text[], $4::text[], string_to_array($5, E'\\n')) AS s(trace_id, span_id, link, body)
       ORDER BY trace_id COLLATE "C", span_id COLLATE "C"
       ON CONFLICT DO NOTHING RETURNING trace_id, link)
     INSERT INTO dirty_traces (trace_id)
     SELECT trace_id FROM inserted
     UNION SELECT trace_id FROM spans
       WHERE link = ANY (ARRAY(SELECT link FROM inserted WHERE link IS NOT NULL))
         AND stored_at > now() - ${LINK_WINDOW} AND scope = $1
     ORDER BY 1 ${IF_ALREADY_DIRTY}`,
    [
      scope,
      spans.map((span) => span.traceId),
      spans.map((span) => span.spanId),
      spans.map((span) => span.link ?? null),
      spans.map((span) => JSON.stringify(span)).join("\n"),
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

/** Reads traces, each as far as the limits allow. */
export async function readTraces(
  sql: Sql,
  traceIds: string[],
  limits: { maxSpans: number; maxBytes: number },
): Promise<StoredTrace[]> {
  const rows = await sql.query<{ id: string; scope: Scope; bodies: string }>(
    `SELECT t.id, trace.* FROM unnest($1::text[]) AS t(id), LATERAL (
       SELECT scope, string_agg(body, ',') AS bodies FROM (
         SELECT scope, body, sum(octet_length(body)) OVER (ROWS UNBOUNDED PRECEDING) - octet_length(body) AS offset_bytes
         FROM spans WHERE trace_id = t.id LIMIT $2) AS s
       WHERE offset_bytes <= $3 GROUP BY scope) AS trace`,
    [traceIds, limits.maxSpans, limits.maxBytes],
  );
  const traces: StoredTrace[] = rows.map(({ id, scope, bodies }) => ({
    traceId: id,
    scope,
    spans: JSON.parse(`[${bodies}]`),
    linked: [],
  }));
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

/** The bytes of spans that each trace holds. */
export async function traceSizes(sql: Sql, traceIds: string[]): Promise<{ traceId: string; bytes: number }[]> {
  return sql.query(
    `SELECT id AS "traceId", (SELECT coalesce(sum(octet_length(body)), 0) FROM spans WHERE trace_id = id) AS bytes
     FROM unnest($1::text[]) AS t(id)`,
    [traceIds],
  );
}
