// Whether runs are being judged.
import { z } from "zod";
import { PRODUCTION } from "../model/scope.js";
import type { Sql } from "../store/db.js";

/** Sooner than it pages: whoever is looking should know that the figures are behind. */
export const LATE_MS = 30_000;

export const PipelineStatus = z.object({
  waitingTraces: z.number().describe("Traces whose new evidence is in no run yet"),
  dueRuns: z.number().describe("Production runs that are due to be judged"),
  gatheringDelaySeconds: z.number().describe("How long the oldest of those traces has waited"),
  judgingDelaySeconds: z.number().describe("How long the oldest of those runs has been due"),
  stuck: z.number().describe("Traces and runs that failed by themselves, and are tried again later"),
  example: z.string().nullable().describe("One of them, with the cause"),
});
export type PipelineStatus = z.infer<typeof PipelineStatus>;

export async function readPipelineStatus(sql: Sql): Promise<PipelineStatus> {
  const age = (time: string): string => `greatest(extract(epoch FROM now() - min(${time})), 0)::float8`;
  const [status] = await sql.query<PipelineStatus>(
    `WITH stuck AS (
       SELECT 'trace ' || trace_id || ': ' || problem AS what FROM dirty_traces WHERE problem IS NOT NULL
       UNION ALL SELECT 'run ' || id || ': ' || problem FROM run_queue JOIN runs ON pk = run_pk WHERE problem IS NOT NULL)
     SELECT * FROM
       (SELECT count(*) AS "waitingTraces", ${age("marked_at")} AS "gatheringDelaySeconds" FROM dirty_traces) AS traces,
       (SELECT count(*) AS "dueRuns", ${age("due_at")} AS "judgingDelaySeconds" FROM run_queue JOIN runs ON pk = run_pk
        WHERE due_at <= now() AND scope = $1) AS runs,
       (SELECT count(*) AS stuck, min(what) AS example FROM stuck) AS failing`,
    [PRODUCTION],
  );
  return status as PipelineStatus;
}

/** What is wrong, as a sentence, where work is stuck or has waited for longer than `stalledAfterMs`. */
export function stallOf(status: PipelineStatus, stalledAfterMs: number): string | undefined {
  const { stuck, example, waitingTraces, dueRuns } = status;
  if (stuck > 0) return `Some evidence cannot be judged (stuck traces and runs: ${stuck}), such as ${example}.`;
  const delaySeconds = Math.max(status.gatheringDelaySeconds, status.judgingDelaySeconds);
  if (delaySeconds * 1000 < stalledAfterMs) return undefined;
  return `Judging is ${Math.round(delaySeconds)} s behind (waiting traces: ${waitingTraces}, runs: ${dueRuns}). Read the log, and check the store's load.`;
}
