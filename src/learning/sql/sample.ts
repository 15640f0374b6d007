// Which stored runs an agent is learned from.
import { PRODUCTION } from "../../model/scope.js";
import type { Sql } from "../../store/db.js";

/** A tool's first runs stay, so that a later bug is held against how the tool worked before it. */
export const FIRST_RUNS = 50;
export const LATEST_RUNS = 100;
const MAX_FALSE_ALARMS = 200;
const MAX_RUNS = 2000;
const MAX_BYTES = 32 * 1024 * 1024;
const MAX_RUN_BYTES = 1024 * 1024;

export interface Candidate {
  agent: string;
  tool: string;
  runPk: number;
  urgent: boolean;
}

export async function insertCandidates(tx: Sql, candidates: Candidate[]): Promise<void> {
  if (candidates.length === 0) return;
  await tx.query(
    `INSERT INTO learning_runs
     SELECT * FROM json_to_recordset($1::text::json) AS c(agent text, tool text, "runPk" bigint, urgent boolean)
     ON CONFLICT DO NOTHING`,
    [JSON.stringify(candidates)],
  );
}

export interface Sampled {
  entryId: number;
  bytes: number;
  falseAlarm: boolean;
}

/**
 * Drops the candidates that are wrong, gone or too many, and gives the rest with the false alarms, oldest first.
 * Tools take turns within the limits, so that a busy one does not crowd out a rare one.
 */
export function takeSample(sql: Sql, agent: string): Promise<Sampled[]> {
  return sql.query(
    `WITH runs_kept AS NOT MATERIALIZED (
       SELECT runs.*, octet_length(payload) AS bytes FROM runs JOIN audit_entries e ON e.id = entry_id
       WHERE runs.scope = $2 AND agent = $1 AND merged_into IS NULL AND octet_length(payload) <= ${MAX_RUN_BYTES}),
     placed AS (
       SELECT tool, pk, entry_id, bytes,
         row_number() OVER (PARTITION BY tool ORDER BY pk) AS from_first,
         row_number() OVER (PARTITION BY tool ORDER BY pk DESC) AS from_last
       FROM learning_runs l, LATERAL (SELECT * FROM runs_kept WHERE pk = run_pk OFFSET 0) AS run
       WHERE l.agent = $1 AND verdict <> 'fail' AND (review IS NULL OR review = 'false_alarm')),
     kept AS (SELECT * FROM placed WHERE from_first <= ${FIRST_RUNS} OR from_last <= ${LATEST_RUNS}),
     dropped AS (
       DELETE FROM learning_runs l WHERE agent = $1
         AND NOT EXISTS (SELECT FROM kept WHERE (kept.tool, pk) = (l.tool, run_pk))),
     read AS (
       UPDATE learning_runs l SET urgent = NULL FROM kept
       WHERE agent = $1 AND urgent IS NOT NULL AND (kept.tool, pk) = (l.tool, run_pk)),
     wanted AS (
       SELECT pk, entry_id, bytes, least(from_first, from_last) AS turn, false AS false_alarm FROM kept
       UNION ALL (
         SELECT pk, entry_id, bytes, 1, true FROM runs_kept WHERE review = 'false_alarm' AND suspect
         ORDER BY started_at DESC, pk DESC LIMIT ${MAX_FALSE_ALARMS})),
     fitting AS (
       SELECT pk, entry_id, bytes, bool_or(false_alarm) AS false_alarm, sum(bytes) OVER (ORDER BY min(turn), pk DESC) AS total
       FROM wanted GROUP BY 1, 2, 3 ORDER BY total LIMIT ${MAX_RUNS})
     SELECT entry_id AS "entryId", bytes, false_alarm AS "falseAlarm" FROM fitting WHERE total <= ${MAX_BYTES} ORDER BY pk`,
    [agent, PRODUCTION],
  );
}
