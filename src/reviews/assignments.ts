// Who is working on which waiting run. It keeps reviewers apart, and forbids nothing.
import type { Scope } from "../model/scope.js";
import { lockRuns } from "../runs/sql/reads.js";
import { type Db, type Sql, storable } from "../store/db.js";
import type { Assignment, AssignmentReply, Release } from "./schemas.js";

/** Both end by themselves, so that no run waits for somebody who has gone home. */
const HOLD = "1 minute";
const ASSIGNMENT = "24 hours";

export function assign(db: Db, scope: Scope, reviewer: string, wanted: Assignment): Promise<AssignmentReply> {
  return db.transaction(async (tx) => {
    const runs = await lockRuns(tx, scope, wanted.runs);
    const waiting = runs.filter(({ review }) => review === null);
    const rows = await tx.query<{ pk: number; reviewer: string }>(
      `INSERT INTO assignments AS had SELECT unnest($1::bigint[]), $2, now() + $3::text::interval
       ON CONFLICT (run_pk) DO UPDATE SET
         reviewer = CASE WHEN $4 OR had.until <= now() THEN excluded.reviewer ELSE had.reviewer END,
         until = CASE WHEN had.reviewer = excluded.reviewer THEN greatest(had.until, excluded.until)
           WHEN $4 OR had.until <= now() THEN excluded.until ELSE had.until END
       RETURNING run_pk AS pk, reviewer`,
      [waiting.map(({ pk }) => pk), storable(reviewer), wanted.brief ? HOLD : ASSIGNMENT, wanted.takeOver],
    );
    await tx.query(
      `DELETE FROM assignments WHERE run_pk IN (SELECT run_pk FROM assignments WHERE until <= now() FOR UPDATE SKIP LOCKED)`,
    );
    const byPk = new Map(rows.map((row) => [row.pk, row.reviewer]));
    const assignees = new Map(waiting.map(({ id, pk }) => [id, byPk.get(pk)]));
    const reply: AssignmentReply = { assigned: [], skipped: [] };
    for (const id of new Set(wanted.runs)) {
      const assignee = assignees.get(id) ?? null;
      if (assignee === storable(reviewer)) reply.assigned.push(id);
      else reply.skipped.push({ id, assignee, reason: assignee ? `${assignee} has it` : "it waits for no review" });
    }
    return reply;
  });
}

/** Gives up the reviewer's own, and says which those were. */
export async function release(sql: Sql, scope: Scope, reviewer: string, wanted: Release): Promise<string[]> {
  const rows = await sql.query<{ id: string }>(
    `DELETE FROM assignments USING runs
     WHERE pk = run_pk AND scope = $1 AND id = ANY ($2::text[]) AND reviewer = $3
       AND (NOT $4 OR until <= now() + interval '${HOLD}') RETURNING id`,
    [scope, wanted.runs, storable(reviewer), wanted.brief],
  );
  return rows.map(({ id }) => id);
}

export async function endAssignments(tx: Sql, runPks: number[]): Promise<void> {
  await tx.query("DELETE FROM assignments WHERE run_pk = ANY ($1::bigint[])", [runPks]);
}
