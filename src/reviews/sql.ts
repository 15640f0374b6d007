import { hash } from "node:crypto";
import { canonicalJson } from "../lib/json.js";
import { isSuspicion } from "../model/suspect.js";
import { type Finding, failsRun, TOO_LARGE_RULE, type VerdictEvent } from "../model/verdict.js";
import { ASSIGNEE } from "../runs/sql/lists.js";
import type { Sql } from "../store/db.js";
import type { IncidentToReview } from "./schemas.js";

export interface NewReview {
  runPk: number;
  entryId: number;
  revision: number;
  findings: Finding[];
}

const needsReview = (finding: Finding): boolean =>
  failsRun(finding) || isSuspicion(finding) || finding.rule === TOO_LARGE_RULE;

/** Says where each finding is, not how it is worded, so that rewording a rule reopens nothing. */
function digestsOf(findings: Finding[]): string[] {
  return findings
    .map(({ rule, kind, call, table, key, column }) => canonicalJson([rule, kind, call, table, key, column]))
    .map((place) => hash("sha1", place, "base64url").slice(0, 12));
}

export async function insertReviews(tx: Sql, decision: string, reviews: NewReview[]): Promise<void> {
  const rows = reviews.map((review) => ({ ...review, findings: digestsOf(review.findings.filter(needsReview)) }));
  await tx.query(
    `WITH inserted AS (
       INSERT INTO reviews (run_pk, entry_id, revision, decision, findings)
       SELECT "runPk", "entryId", revision, $2, findings
       FROM json_to_recordset($1::text::json) AS r("runPk" bigint, "entryId" bigint, revision integer, findings text[])
       RETURNING run_pk)
     UPDATE runs SET review = $2 WHERE pk = ANY (ARRAY(SELECT run_pk FROM inserted))`,
    [JSON.stringify(rows), decision],
  );
}

export async function markWithdrawn(tx: Sql, reviews: { runPk: number; entryId: number; by: number }[]): Promise<void> {
  await tx.query(
    `WITH marked AS (
       UPDATE reviews SET withdrawn_by = w.by
       FROM json_to_recordset($1::text::json) AS w("runPk" bigint, "entryId" bigint, by bigint)
       WHERE (run_pk, entry_id) = ("runPk", "entryId") RETURNING run_pk)
     UPDATE runs SET review = NULL WHERE pk = ANY (ARRAY(SELECT run_pk FROM marked))`,
    [JSON.stringify(reviews)],
  );
}

const MAX_INCIDENT_RUNS = 5000;

/** The newest of an incident's open runs, each with what else a decision on it would settle. */
export function runsOfIncident(sql: Sql, incidentId: number): Promise<IncidentToReview["runs"]> {
  return sql.query(
    `SELECT runs.id, revision, ${ASSIGNEE} AS assignee,
       ARRAY(SELECT DISTINCT rule FROM findings WHERE run_pk = pk AND fails AND rule <> member.rule) AS "otherRules",
       ARRAY(SELECT incident_id::int FROM incident_runs WHERE run_pk = pk AND resolution IS NULL AND incident_id <> $1)
         AS "otherIncidents"
     FROM (SELECT run_pk AS member_pk, rule FROM incident_runs m JOIN incidents ON id = incident_id
           WHERE incident_id = $1 AND m.resolution IS NULL ORDER BY run_pk DESC LIMIT ${MAX_INCIDENT_RUNS}) AS member
       JOIN runs ON pk = member_pk ORDER BY pk DESC`,
    [incidentId],
  );
}

/**
 * Returns reviewed runs to the queue where a new revision has a finding that the last review did not see.
 * With no new evidence, only one that fails the run is worth a second look.
 */
export async function reopenReviews(tx: Sql, revisions: VerdictEvent[]): Promise<void> {
  const failed = revisions
    .filter(({ revision }) => revision > 1)
    .map(({ runPk, verdict, rejudged }) => ({
      runPk,
      findings: digestsOf(verdict.findings.filter(rejudged ? failsRun : needsReview)),
    }))
    .filter(({ findings }) => findings.length > 0);
  if (failed.length === 0) return;
  await tx.query(
    `UPDATE runs SET review = NULL
     FROM json_to_recordset($1::text::json) AS failed("runPk" bigint, findings text[])
     WHERE pk = failed."runPk" AND review IS NOT NULL
       AND NOT failed.findings <@ (SELECT findings FROM reviews WHERE run_pk = pk ORDER BY entry_id DESC LIMIT 1)`,
    [JSON.stringify(failed)],
  );
}

/** The decisions on a run by audit entry, which outlast the entries' payloads. */
export function reviewsOfRun(
  sql: Sql,
  runPk: number,
): Promise<{ entryId: number; revision: number; decision: string }[]> {
  return sql.query(`SELECT entry_id AS "entryId", revision, decision FROM reviews WHERE run_pk = $1`, [runPk]);
}
