// What is written beside a verdict's audit entry.
import { type Finding, failsRun, type Verdict } from "../../model/verdict.js";
import { label, type Sql, storable } from "../../store/db.js";
import type { RunRow } from "./runs.js";

/** Locks runs in a fixed order, and gives the revision of each that still stands. */
export async function lockRuns(tx: Sql, pks: number[]): Promise<Map<number, number>> {
  const rows = await tx.query<{ pk: number; revision: number }>(
    "SELECT pk, revision FROM runs WHERE pk = ANY ($1) AND merged_into IS NULL ORDER BY pk FOR UPDATE",
    [pks],
  );
  return new Map(rows.map(({ pk, revision }) => [pk, revision]));
}

export async function updateRuns(tx: Sql, runs: RunRow[]): Promise<void> {
  if (runs.length === 0) return;
  await tx.query(
    `UPDATE runs SET (agent, agent_version, started_at, ended_at, tools, call_count, change_count,
        verdict, silent, suspect, revision, entry_id, judged_at, fingerprint, settled_version)
      = (r.agent, r.agent_version, r.started_at, r.ended_at, r.tools, r.call_count, r.change_count,
        r.verdict, r.silent, coalesce(r.suspect, runs.suspect), r.revision, r.entry_id, r.judged_at, r.fingerprint, r.settled_version)
     FROM json_populate_recordset(NULL::runs, $1::text::json) AS r WHERE runs.pk = r.pk AND runs.pk = ANY ($2)`,
    [JSON.stringify(runs), runs.map(({ pk }) => pk)],
  );
}

export interface Revised {
  runPk: number;
  revision: number;
  verdict: Verdict;
}

export async function replaceFindings(tx: Sql, revised: Revised[]): Promise<void> {
  const earlier = revised.filter(({ revision }) => revision > 1).map(({ runPk }) => runPk);
  if (earlier.length > 0) await tx.query("DELETE FROM findings WHERE run_pk = ANY ($1)", [earlier]);
  const rows = revised.flatMap(({ runPk, verdict }) =>
    verdict.findings.map((finding) => findingRow(runPk, finding, verdict.rulesVersion)),
  );
  if (rows.length === 0) return;
  await tx.query("INSERT INTO findings SELECT * FROM json_populate_recordset(NULL::findings, $1::text::json)", [
    JSON.stringify(rows),
  ]);
}

function findingRow(runPk: number, finding: Finding, rulesVersion: string): object {
  return {
    run_pk: runPk,
    rule: label(finding.rule),
    rules_version: rulesVersion,
    kind: finding.kind,
    severity: finding.severity,
    tool: finding.tool && label(finding.tool),
    table_name: finding.table && label(finding.table),
    column_name: finding.column && label(finding.column),
    fails: failsRun(finding),
    shadow: finding.shadow ?? false,
  };
}

/** Keeps the latest failure of each rule that threw or ran too long. */
export async function noteBrokenRules(tx: Sql, revised: Revised[]): Promise<void> {
  const rows = revised.flatMap(({ runPk, verdict }) =>
    verdict.brokenRules.map(({ rule, error }) => [verdict.rulesVersion, label(rule), storable(error), runPk]),
  );
  if (rows.length === 0) return;
  await tx.query(
    `INSERT INTO broken_rules (rules_version, rule, error, last_run_pk)
     SELECT DISTINCT ON (1, 2) r->>0, r->>1, r->>2, (r->>3)::bigint FROM json_array_elements($1::text::json) AS r ORDER BY 1, 2
     ON CONFLICT (rules_version, rule) DO UPDATE SET error = excluded.error, last_run_pk = excluded.last_run_pk, last_at = now()`,
    [JSON.stringify(rows)],
  );
}

const MAX_PAGE_BYTES = 64 * 1024 * 1024;

/** Settled production runs of a time range, after a cursor, with the payload of their latest verdict. */
export async function settledRuns(
  sql: Sql,
  page: { since: Date; afterPk: number; limit: number },
): Promise<{ runs: (RunRow & { payload: string | null })[]; more: boolean }> {
  // Large payloads end the page early. Its first run is always in it.
  const rows = await sql.query<RunRow & { payload: string | null; found: number }>(
    `WITH next AS (
       SELECT pk, coalesce((SELECT octet_length(payload) FROM audit_entries WHERE id = entry_id), 0) AS bytes FROM runs
       WHERE scope = 'production' AND started_at >= $1 AND pk > $2 AND revision > 0 AND merged_into IS NULL
         AND NOT EXISTS (SELECT FROM run_queue WHERE run_pk = pk)
       ORDER BY pk LIMIT $3)
     SELECT runs.*, (SELECT payload FROM audit_entries WHERE id = entry_id), found
     FROM (SELECT pk, sum(bytes) OVER (ORDER BY pk) - bytes AS before, count(*) OVER () AS found FROM next) AS sized
       JOIN runs USING (pk)
     WHERE before < ${MAX_PAGE_BYTES} ORDER BY pk`,
    [page.since, page.afterPk, page.limit],
  );
  const found = rows[0]?.found ?? 0;
  return { runs: rows.map(({ found: _found, ...run }) => run), more: found === page.limit || rows.length < found };
}
