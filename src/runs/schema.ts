import { OWN_CHANGE } from "../evidence/changes.js";
import { unpack } from "../evidence/packs.js";
import type { Change } from "../model/change.js";
import type { Evidence } from "../model/evidence.js";
import type { Span } from "../model/span.js";
import type { Sql } from "../store/db.js";

/** The schema of a stored run's tables. Evidence of format 1 does not name it, so its spans or changes are asked. */
export async function schemaOfRun(sql: Sql, runPk: number, evidence: Evidence): Promise<string | undefined> {
  if (evidence.run.schema !== undefined || evidence.columns) return evidence.run.schema;
  const ofRun = "trace_id = ANY (ARRAY(SELECT trace_id FROM run_traces WHERE run_pk = $1))";
  for (const { source, position, table } of evidence.changes.filter(({ table }) => !table.includes(".")).slice(0, 1)) {
    const [stored] = await sql.query<{ body: string }>(
      `SELECT ${OWN_CHANGE} AS body FROM changes WHERE ${ofRun} AND source = $2 AND position = $3`,
      [runPk, source, position],
    );
    if (stored) return (JSON.parse(stored.body) as Change).table.slice(0, -table.length - 1) || undefined;
  }
  const spans = await sql.query<{ body: string }>(
    `SELECT body FROM spans WHERE ${ofRun} AND strpos(body, '"schema":"') > 0 LIMIT 100`,
    [runPk],
  );
  const own = spans.flatMap(({ body }) => unpack<Span>(body)).filter(({ schema }) => schema);
  return (own.find(({ runId }) => runId === evidence.run.id) ?? own[0])?.schema;
}
