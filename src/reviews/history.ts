// Reads decisions back. Who made each and when outlasts its audit entry's payload, and the note does not.
import type { Decision, Review } from "../runs/replies.js";
import type { ListedRun } from "../runs/sql/lists.js";
import { parsed } from "../runs/stored.js";
import type { Sql } from "../store/db.js";

interface ReviewRow {
  runPk: number;
  id: number;
  revision: number;
  decision: Decision;
  at: Date;
  actor: string;
  payload: string | null;
  withdrawnAt: Date | null;
  withdrawnBy: string;
  withdrawal: string | null;
}

const noteIn = (payload: string | null): string | null => parsed<{ note?: string }>(payload)?.note ?? null;

/** Oldest first. */
export async function reviewsOf(sql: Sql, runPks: number[]): Promise<[runPk: number, Review][]> {
  if (runPks.length === 0) return [];
  const rows = await sql.query<ReviewRow>(
    `SELECT r.run_pk AS "runPk", made.id, revision, decision, made.at, made.actor, made.payload,
       undone.at AS "withdrawnAt", undone.actor AS "withdrawnBy", undone.payload AS withdrawal
     FROM reviews r JOIN audit_entries made ON made.id = entry_id LEFT JOIN audit_entries undone ON undone.id = withdrawn_by
     WHERE r.run_pk = ANY ($1::bigint[]) ORDER BY made.id`,
    [runPks],
  );
  return rows.map(({ runPk, id, revision, decision, at, actor, payload, withdrawnAt, withdrawnBy, withdrawal }) => [
    runPk,
    {
      id,
      at: at.toISOString(),
      reviewer: actor,
      decision,
      revision,
      note: noteIn(payload),
      withdrawn: withdrawnAt && { at: withdrawnAt.toISOString(), by: withdrawnBy, note: noteIn(withdrawal) },
    },
  ]);
}

/**
 * The decision that stands on each of these locked runs, by pk. It takes a statement of its own, since the one that
 * waited for the locks does not see the reviews that were committed meanwhile.
 */
export async function standingReviews(tx: Sql, runs: ListedRun[]): Promise<Map<number, Review>> {
  const decided = runs.filter(({ review }) => review !== null).map(({ pk }) => pk);
  return new Map(await reviewsOf(tx, decided));
}
