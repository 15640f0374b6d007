// How much evidence is a run's own, counted in the store before any of it is read.
import { type MarkerSize, measureMarkers } from "../../evidence/changes.js";
import { SPAN_COUNT } from "../../evidence/packs.js";
import { measureSelections, type SpanSelection } from "../../evidence/spans.js";
import { WEIGHT, type Weight } from "../../evidence/weight.js";
import { groupBy } from "../../lib/group.js";
import type { Sql } from "../../store/db.js";

/** A run's part of a trace that other runs are in too. */
export interface Share extends SpanSelection {
  /** The spans whose markers its changes carry. */
  markerIds: string[];
}

/** Evidence is only ever added, so counts tell its versions apart. */
export interface RunSize extends Weight {
  pk: number;
  traceIds: string[];
  /** For those of its traces that are not all its own. */
  shares: Share[];
  spans: number;
  changes: number;
  /** The part of the weight that is spans. */
  spansWeight: Weight;
  /** By the store's clock. Zero where there is none. */
  lastSpanAtMs: number;
  lastChangeAtMs: number;
}

export function evidenceVersion({ traceIds, spans, changes }: RunSize): string {
  return `${traceIds.length}/${spans}/${changes}`;
}

export async function measureRuns(sql: Sql, pks: number[]): Promise<Map<number, RunSize>> {
  const whole = (table: string, count: string): string =>
    `SELECT ${count} AS count, ${WEIGHT}, max(stored_at) AS last FROM ${table} WHERE trace_id = t.trace_id AND t.span_ids IS NULL`;
  const rows = await sql.query<Omit<RunSize, "shares"> & { shared: boolean }>(
    `SELECT run_pk AS pk, array_agg(trace_id ORDER BY trace_id) AS "traceIds", bool_or(span_ids IS NOT NULL) AS shared,
       sum(s.count)::float8 AS spans, sum(c.count)::float8 AS changes,
       sum(s.bytes + c.bytes) AS bytes, sum(s.items + c.items) AS items,
       json_build_object('bytes', sum(s.bytes), 'items', sum(s.items)) AS "spansWeight",
       coalesce(extract(epoch FROM max(s.last))::float8 * 1000, 0) AS "lastSpanAtMs",
       coalesce(extract(epoch FROM max(c.last))::float8 * 1000, 0) AS "lastChangeAtMs"
     FROM run_traces t, LATERAL (${whole("spans", SPAN_COUNT)}) s, LATERAL (${whole("changes", "count(*)")}) c
     WHERE run_pk = ANY ($1) GROUP BY run_pk`,
    [pks],
  );
  const sizes = new Map(rows.map(({ shared: _, ...size }): [number, RunSize] => [size.pk, { ...size, shares: [] }]));
  const sharing = rows.filter(({ shared }) => shared).map(({ pk }) => pk);
  if (sharing.length > 0) await addShares(sql, sharing, sizes);
  return sizes;
}

async function addShares(sql: Sql, pks: number[], sizes: Map<number, RunSize>): Promise<void> {
  const shares = await sql.query<SpanSelection & { pk: number; takesStrays: boolean }>(
    `SELECT pk, scope, trace_id AS "traceId", span_ids AS "spanIds", takes_strays AS "takesStrays"
     FROM run_traces JOIN runs ON pk = run_pk WHERE run_pk = ANY ($1) AND span_ids IS NOT NULL`,
    [pks],
  );
  const traceIds = [...new Set(shares.map(({ traceId }) => traceId))];
  const markers = await measureMarkers(sql, traceIds);
  const byId = new Map(markers.map((marker) => [marker.traceId + marker.spanId, marker]));
  const strays = groupBy(await straysAmong(sql, markers), ({ traceId }) => traceId);
  const spanSizes = await measureSelections(sql, shares);

  for (const [index, { pk, takesStrays, ...selection }] of shares.entries()) {
    const { traceId, spanIds } = selection;
    const own = [
      ...spanIds.flatMap((spanId) => byId.get(traceId + spanId) ?? []),
      // An end signal lists a run's calls, and not the query spans under them, which is what a comment names.
      ...(strays.get(traceId) ?? []).filter(({ byComment }) => takesStrays || byComment),
    ];
    const size = sizes.get(pk) as RunSize;
    const { spans = 0, bytes = 0, items = 0, lastSpanAtMs = 0 } = spanSizes[index] ?? {};
    size.shares.push({ ...selection, markerIds: own.map(({ spanId }) => spanId) });
    size.spans += spans;
    size.lastSpanAtMs = Math.max(size.lastSpanAtMs, lastSpanAtMs);
    for (const total of [size, size.spansWeight]) addWeight(total, { bytes, items });
    for (const marker of own) {
      size.changes += marker.changes;
      size.lastChangeAtMs = Math.max(size.lastChangeAtMs, marker.lastChangeAtMs);
      addWeight(size, marker);
    }
  }
}

function addWeight(total: Weight, { bytes, items }: Weight): void {
  total.bytes += bytes;
  total.items += items;
}

/** The markers whose span is no run's, as it has not come. */
async function straysAmong(sql: Sql, markers: MarkerSize[]): Promise<MarkerSize[]> {
  if (markers.length === 0) return [];
  const rows = await sql.query<{ id: string }>(
    `SELECT unnest($1::text[]) AS id
     EXCEPT SELECT trace_id || unnest(span_ids) FROM run_traces WHERE trace_id = ANY ($2)`,
    [markers.map(({ traceId, spanId }) => traceId + spanId), [...new Set(markers.map(({ traceId }) => traceId))]],
  );
  const ids = new Set(rows.map(({ id }) => id));
  return markers.filter(({ traceId, spanId }) => ids.has(traceId + spanId));
}
