import { PRODUCTION, type Scope } from "../model/scope.js";
import type { Outcome } from "../model/verdict.js";
import type { Sql } from "./db.js";

export interface ListedRun {
  pk: number;
  scope: Scope;
  id: string;
  agent: string;
  agentVersion: string | null;
  startedAt: Date;
  endedAt: Date;
  tools: string[];
  callCount: number;
  changeCount: number;
  verdict: Outcome;
  silent: boolean;
  revision: number;
  entryId: number | null;
  review: string | null;
  /** The rules of its findings, those that fail it first. */
  rules: string[];
  /** Where a list goes on after this run: its start in microseconds, and its pk. */
  cursor: string;
}

export interface RunFilter {
  scope: Scope;
  verdict?: Outcome;
  silent?: boolean;
  /** `open`: failed or inconclusive, with no review that stands. `any`, or a decision: reviewed. */
  review?: string;
  agent?: string;
  rule?: string;
  tool?: string;
  from?: Date;
  to?: Date;
  q?: string;
  cursor?: string;
}

const COLUMNS = `pk, scope, id, agent, agent_version AS "agentVersion", started_at AS "startedAt", ended_at AS "endedAt",
  tools, call_count AS "callCount", change_count AS "changeCount", verdict, silent, revision, entry_id AS "entryId", review,
  ARRAY(SELECT rule FROM findings WHERE run_pk = pk GROUP BY rule ORDER BY bool_or(fails) DESC, rule) AS rules,
  (extract(epoch FROM started_at) * 1000000)::bigint || '_' || pk AS cursor`;

const NEWEST_FIRST = "ORDER BY started_at DESC, pk DESC";
/** A search uses at most this many of the agents, rules and tools whose names it matches. */
const MAX_MATCHED_NAMES = 20;

/**
 * Newest first. Each alternative is a query of its own, since an OR could not walk an index in order,
 * and would read every run that it does not want.
 */
export async function listRuns(sql: Sql, filter: RunFilter, limit: number): Promise<ListedRun[]> {
  const values: unknown[] = [];
  const bind = (value: unknown): string => `$${values.push(value)}`;
  const found = (column: string, value: unknown): string =>
    `pk IN (SELECT run_pk FROM findings WHERE ${column} = ANY (${bind(value)}::text[]))`;

  const all = [`scope = ${bind(filter.scope)}`, "merged_into IS NULL"];
  if (filter.verdict) all.push(`verdict = ${bind(filter.verdict)}`);
  if (filter.silent !== undefined) all.push(filter.silent ? "silent AND verdict = 'fail'" : "NOT silent");
  if (filter.agent) all.push(`agent = ${bind(filter.agent)}`);
  if (filter.rule) all.push(found("rule", [filter.rule]));
  if (filter.tool) all.push(found("tool", [filter.tool]));
  if (filter.from) all.push(`started_at >= ${bind(filter.from)}`);
  if (filter.to) all.push(`started_at < ${bind(filter.to)}`);
  if (filter.cursor) {
    const [microseconds, pk] = filter.cursor.split("_");
    const start = `timestamptz 'epoch' + ${bind(`${microseconds} microseconds`)}::text::interval`;
    all.push(`(started_at, pk) < (${start}, ${bind(pk)}::bigint)`);
  }

  let states = ["true"];
  if (filter.review === "open") states = ["fail", "inconclusive"].map((is) => `verdict = '${is}' AND review IS NULL`);
  else if (filter.review === "any") all.push("review IS NOT NULL");
  else if (filter.review) all.push(`review = ${bind(filter.review)}`);

  let matches = ["true"];
  if (filter.q) {
    const text = filter.q.toLowerCase();
    const matching = (names: string[]): string[] =>
      names.filter((name) => name.toLowerCase().includes(text)).slice(0, MAX_MATCHED_NAMES);
    const { agents, rules, tools } = await namesInUse(sql, filter.scope);
    matches = [
      `id >= ${bind(filter.q)} AND id < ${bind(`${filter.q}\u{10FFFF}`)}`,
      `pk = ANY (ARRAY(SELECT run_pk FROM run_traces WHERE trace_id = ${bind(text)}))`,
      ...matching(agents).map((agent) => `agent = ${bind(agent)}`),
    ];
    if (matching(rules).length > 0) matches.push(found("rule", matching(rules)));
    if (matching(tools).length > 0) matches.push(found("tool", matching(tools)));
  }

  const page = `${NEWEST_FIRST} LIMIT ${bind(limit)}`;
  const alternatives = states.flatMap((state) =>
    matches.map((match) => `(SELECT pk, started_at FROM runs WHERE ${[...all, state, match].join(" AND ")} ${page})`),
  );
  return sql.query(
    `SELECT ${COLUMNS} FROM runs
     WHERE pk = ANY (ARRAY(SELECT pk FROM (${alternatives.join(" UNION ")}) AS matched ${page})) ${NEWEST_FIRST}`,
    values,
  );
}

/** The run with this id or, if it was merged, the run that it became. */
export async function resolveRun(sql: Sql, scope: Scope, id: string): Promise<ListedRun | undefined> {
  const [run] = await sql.query<ListedRun>(
    `WITH RECURSIVE trail (step, next) AS (
       SELECT pk, merged_into FROM runs WHERE scope = $1 AND id = $2
       UNION SELECT pk, merged_into FROM runs JOIN trail ON pk = next)
     SELECT ${COLUMNS} FROM runs WHERE pk = (SELECT step FROM trail WHERE next IS NULL)`,
    [scope, id],
  );
  return run;
}

/** Holds the runs against a new revision until the transaction ends. */
export function lockRuns(tx: Sql, scope: Scope, ids: string[]): Promise<ListedRun[]> {
  return tx.query(
    `SELECT ${COLUMNS} FROM runs WHERE scope = $1 AND id = ANY ($2::text[]) AND merged_into IS NULL
     ORDER BY pk FOR NO KEY UPDATE`,
    [scope, ids],
  );
}

export interface RowWrite {
  /** A Change, as JSON. */
  body: string;
  /** The runs of its trace: nearly always one. */
  runPks: string[];
  cursor: string;
}

/** What production runs wrote to one row, newest first. */
export function writesToRow(sql: Sql, ref: string, cursor: string | undefined, limit: number): Promise<RowWrite[]> {
  const [, microseconds = null, position = null] = /^(\d+)_(.*)$/s.exec(cursor ?? "") ?? [];
  return sql.query(
    `SELECT body, pks AS "runPks", (extract(epoch FROM stored_at) * 1000000)::bigint || '_' || position AS cursor
     FROM changes, LATERAL (
       SELECT array_agg(pk::text ORDER BY pk) AS pks FROM run_traces JOIN runs ON pk = run_pk
       WHERE run_traces.trace_id = changes.trace_id AND scope = $2 AND merged_into IS NULL) AS owners
     WHERE row_ref = $1 AND NOT canary AND pks IS NOT NULL
       AND ($3::text IS NULL OR (stored_at, position) < (timestamptz 'epoch' + ($3 || ' microseconds')::interval, $4::text))
     ORDER BY stored_at DESC, position DESC LIMIT $5`,
    [ref, PRODUCTION, microseconds, position, limit],
  );
}

export function runsByPk(sql: Sql, pks: string[]): Promise<ListedRun[]> {
  return sql.query(`SELECT ${COLUMNS} FROM runs WHERE pk = ANY ($1::bigint[])`, [pks]);
}

export interface NamesInUse {
  agents: string[];
  rules: string[];
  tools: string[];
}

/** The scope's agents, and the rules and tools that findings name. It costs one index probe for each name. */
export async function namesInUse(sql: Sql, scope: Scope): Promise<NamesInUse> {
  const distinct = (column: string, rows: string): string => `ARRAY(
    WITH RECURSIVE names AS (
      (SELECT ${column} AS name FROM ${rows} ORDER BY 1 LIMIT 1)
      UNION ALL
      SELECT (SELECT ${column} FROM ${rows} AND ${column} > names.name ORDER BY 1 LIMIT 1) FROM names WHERE name IS NOT NULL)
    SELECT name FROM names WHERE name IS NOT NULL LIMIT 1000)`;
  const [names] = await sql.query<NamesInUse>(
    `SELECT ${distinct("agent", "runs WHERE scope = $1")} AS agents,
            ${distinct("rule", "findings WHERE true")} AS rules,
            ${distinct("tool", "findings WHERE tool IS NOT NULL")} AS tools`,
    [scope],
  );
  return names as NamesInUse;
}

/** The payloads that are still there and no larger than `maxBytes`, by entry id. */
export async function payloadsOf(sql: Sql, entryIds: number[], maxBytes = 2 ** 30): Promise<Map<number, string>> {
  const rows = await sql.query<{ id: number; payload: string }>(
    "SELECT id, payload FROM audit_entries WHERE id = ANY ($1::bigint[]) AND octet_length(payload) <= $2",
    [entryIds, maxBytes],
  );
  return new Map(rows.map(({ id, payload }) => [id, payload]));
}

export async function traceIdsOf(sql: Sql, runPk: number): Promise<string[]> {
  const rows = await sql.query<{ id: string }>("SELECT trace_id AS id FROM run_traces WHERE run_pk = $1", [runPk]);
  return rows.map(({ id }) => id);
}
