import type { Judgement } from "../../model/verdict.js";
import { type Sql, storable } from "../../store/db.js";
import type { CanaryCase } from "./schema.js";

/** A run's latest review. Its decision is null if it was taken back. */
export interface LatestReview {
  runPk: number;
  entryId: number;
  revision: number;
  decision: CanaryCase["decision"];
}

const NAME = "'case-' || id AS name";

const LATEST_REVIEW = (runPk: string): string =>
  `SELECT run_pk AS "runPk", entry_id AS "entryId", revision, CASE WHEN withdrawn_by IS NULL THEN decision END AS decision
   FROM reviews WHERE run_pk = ${runPk} ORDER BY entry_id DESC LIMIT 1`;

export async function latestReview(sql: Sql, runPk: number): Promise<LatestReview | undefined> {
  return (await sql.query<LatestReview>(LATEST_REVIEW("$1"), [runPk]))[0];
}

/** The reviews of cases' runs that were made or taken back since the cases last looked. */
export function changedReviews(sql: Sql): Promise<(LatestReview & { runId: string })[]> {
  return sql.query(
    `SELECT latest.*, c.run_id AS "runId" FROM canary_cases c, LATERAL (${LATEST_REVIEW("c.run_pk")}) AS latest
     WHERE (latest."entryId", latest.decision) IS DISTINCT FROM (c.review_entry, c.decision)`,
  );
}

type CaseRow = Omit<CanaryCase, "addedAt" | "checkedAt"> & { addedAt: Date; checkedAt: Date | null };

/** Oldest first. */
export async function listCases(sql: Sql, filter: { runPk?: number; runId?: string } = {}): Promise<CanaryCase[]> {
  const rows = await sql.query<CaseRow>(
    `SELECT id, ${NAME}, run_id AS "runId", EXISTS (SELECT FROM runs WHERE pk = run_pk) AS "runKept", agent, decision,
            added_by AS "addedBy", added_at AS "addedAt", outcome, problems, checked_at AS "checkedAt"
     FROM canary_cases WHERE ($1::bigint IS NULL OR run_pk = $1) AND ($2::text IS NULL OR run_id = $2) ORDER BY id`,
    [filter.runPk ?? null, filter.runId ?? null],
  );
  return rows.map((row) => ({
    ...row,
    addedAt: row.addedAt.toISOString(),
    checkedAt: row.checkedAt?.toISOString() ?? null,
  }));
}

export async function countCases(sql: Sql): Promise<number> {
  return (await sql.query<{ count: number }>("SELECT count(*) FROM canary_cases"))[0]?.count ?? 0;
}

export async function insertCase(
  tx: Sql,
  run: { id: string; agent: string },
  { runPk, entryId, decision }: LatestReview,
  judgement: Judgement,
  actor: string,
): Promise<number> {
  const [row] = await tx.query<{ id: number }>(
    `INSERT INTO canary_cases (run_pk, run_id, agent, added_by, review_entry, decision, judgement)
     VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id`,
    [runPk, run.id, run.agent, storable(actor), entryId, decision, JSON.stringify(judgement)],
  );
  return row?.id as number;
}

/** With no judgement, the case keeps the one that it has. */
export async function setReview(sql: Sql, review: LatestReview, judgement?: Judgement): Promise<void> {
  await sql.query(
    `UPDATE canary_cases SET review_entry = $2, decision = $3, judgement = coalesce($4, judgement),
       outcome = NULL, problems = '{}', checked_at = NULL WHERE run_pk = $1`,
    [review.runPk, review.entryId, review.decision, judgement ? JSON.stringify(judgement) : null],
  );
}

export interface StoredCase {
  id: number;
  name: string;
  reviewEntry: number;
  decision: CanaryCase["decision"];
  judgement: Judgement;
}

export async function readCase(sql: Sql, id: number): Promise<StoredCase | undefined> {
  const [row] = await sql.query<Omit<StoredCase, "judgement"> & { judgement: string }>(
    `SELECT id, ${NAME}, review_entry AS "reviewEntry", decision, judgement FROM canary_cases WHERE id = $1`,
    [id],
  );
  return row && { ...row, judgement: JSON.parse(row.judgement) };
}

/** Does nothing to a case that has moved on to another review since it was read. */
export async function storeCheck(
  sql: Sql,
  { id, reviewEntry, decision }: StoredCase,
  { outcome, problems }: Pick<CanaryCase, "outcome" | "problems">,
  judgement?: Judgement,
): Promise<void> {
  await sql.query(
    `UPDATE canary_cases SET outcome = $4, problems = $5, checked_at = now(), judgement = coalesce($6, judgement)
     WHERE (id, review_entry, decision) = ($1, $2, $3)`,
    [id, reviewEntry, decision, outcome, problems.map(storable), judgement ? JSON.stringify(judgement) : null],
  );
}

export async function deleteCase(tx: Sql, id: number): Promise<boolean> {
  return (await tx.query("DELETE FROM canary_cases WHERE id = $1 RETURNING id", [id])).length > 0;
}
