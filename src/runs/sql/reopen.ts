import { PRODUCTION } from "../../model/scope.js";
import type { Sql } from "../../store/db.js";
import { enqueueRuns } from "./queue.js";

/** Has the runs judged again that passed, or may be about to, on changes which their database has since lost. */
export async function reopenPasses(tx: Sql, sinceMs: number): Promise<void> {
  const runs = await tx.query<{ pk: number }>(
    `UPDATE runs SET settled_version = NULL WHERE pk IN (
       SELECT pk FROM runs WHERE scope = $1 AND ended_at >= to_timestamp($2::float8 / 1000)
         AND verdict IN ('pass', 'pending') AND merged_into IS NULL ORDER BY pk FOR UPDATE)
     RETURNING pk`,
    [PRODUCTION, sinceMs],
  );
  await enqueueRuns(
    tx,
    runs.map(({ pk }) => ({ pk, afterMs: 0 })),
  );
}
