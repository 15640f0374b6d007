// Filters and searches runs, at a cost that does not grow with the runs that do not match.
import { PRODUCTION, type Scope } from "../../model/scope.js";
import type { Outcome } from "../../model/verdict.js";
import type { Sql } from "../../store/db.js";
import { RULE_VERSION } from "./rule-versions.js";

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
  reviewId: number | null;
  assignee: string | null;
  suspect: boolean;
  spotCheck: boolean;
  /** The rules of its findings, those that fail it first. */
  rules: string[];
  /** Where a list goes on after this run: its start in microseconds, and its pk. */
  cursor: string;
}

/** SQL that is true of a run which waits in the review queue. */
export const TO_REVIEW = "(verdict IN ('fail', 'inconclusive') OR suspect) AND review IS NULL";
/** SQL that is true of a run which was drawn for a spot check, and that no later revision has flagged. */
export const SPOT_CHECK = "(spot_weight IS NOT NULL AND verdict IN ('pass', 'unchecked') AND NOT suspect)";

/** SQL for who is working on a run. */
export const ASSIGNEE = "(SELECT reviewer FROM assignments WHERE run_pk = pk AND until > now())";

export const COLUMNS = `pk, scope, id, agent, agent_version AS "agentVersion", started_at AS "startedAt", ended_at AS "endedAt",
  tools, call_count AS "callCount", change_count AS "changeCount", verdict, silent, revision, entry_id AS "entryId", review,
  suspect, ${SPOT_CHECK} AS "spotCheck", ${ASSIGNEE} AS assignee,
  CASE WHEN review IS NOT NULL THEN (SELECT max(entry_id) FROM reviews WHERE run_pk = pk) END AS "reviewId",
  ARRAY(SELECT rule FROM findings WHERE run_pk = pk GROUP BY rule ORDER BY bool_or(fails) DESC, rule) AS rules,
  (extract(epoch FROM started_at) * 1000000)::bigint || '_' || pk AS cursor`;

/** SQL that is true of a row of `call_counts`. */
export const CALLS = {
  blocked: "gate ? 'blocked'",
  would_block: "gate ? 'would_block'",
  recoverable: "recoverable > 0",
  unrecovered: "recovered < recoverable",
};

/** The filters that stand for several verdicts, and for several decisions. */
const VERDICTS: Record<string, string> = {
  judged: "verdict <> 'pending'",
  unjudged: "verdict IN ('inconclusive', 'unchecked')",
};
const REVIEWS: Record<string, string[]> = {
  any: ["confirmed", "fixed", "false_alarm"],
  wrong: ["confirmed", "fixed"],
};

export interface RunFilter {
  scope: Scope;
  verdict?: Outcome | "judged" | "unjudged";
  silent?: boolean;
  suspect?: boolean;
  spotCheck?: boolean;
  /** `open`: the queue or, with `spotCheck`, the spot checks that wait. `standing`: no false alarm. Else a decision, or one of `REVIEWS`. */
  review?: string;
  agent?: string;
  rule?: string;
  ruleVersion?: string;
  tool?: string;
  /** `rule` and `tool` match only findings that fail the run. */
  failing?: boolean;
  called?: string;
  incident?: number;
  /** Null for runs that nobody has. */
  assignee?: string | null;
  /** It has such a call: of `tool`, where that is given. */
  calls?: keyof typeof CALLS;
  from?: Date;
  to?: Date;
  q?: string;
  cursor?: string;
}

/** What a run must meet: SQL on its own row, and queries of findings that must each name it. */
interface Conditions {
  own: string[];
  findings: string[];
}

type Bind = (value: unknown) => string;

const NEWEST_FIRST = "ORDER BY started_at DESC, pk DESC";
/** A search uses at most this many of the agents, rules and tools whose names it matches. */
const MAX_MATCHED_NAMES = 20;
const RECENT_RUNS = 2000;

/** Newest first. Each alternative is a query of its own, since an OR could not walk an index in order. */
export async function listRuns(sql: Sql, filter: RunFilter, limit: number): Promise<ListedRun[]> {
  const values: unknown[] = [];
  const bind: Bind = (value) => `$${values.push(value)}`;
  const always = conditionsOf(filter, bind);
  const matches = filter.q ? matchesOf(filter.q, await namesInUse(sql, filter.scope), bind) : [{}];
  const size = bind(limit);
  const alternatives = decisionsOf(filter, bind).flatMap((decided) =>
    matches.map(({ own = [], findings = [] }: Partial<Conditions>) =>
      newest({ own: [...always.own, ...decided, ...own], findings: [...always.findings, ...findings] }, size),
    ),
  );
  return sql.query(
    `SELECT ${COLUMNS} FROM runs WHERE pk = ANY (ARRAY(
       SELECT pk FROM ((${alternatives.join(") UNION (")})) AS matched ${NEWEST_FIRST} LIMIT ${size})) ${NEWEST_FIRST}`,
    values,
  );
}

function conditionsOf(filter: RunFilter, bind: Bind): Conditions {
  const own = [`scope = ${bind(filter.scope)}`, "merged_into IS NULL"];
  if (filter.verdict) own.push(VERDICTS[filter.verdict] ?? `verdict = ${bind(filter.verdict)}`);
  if (filter.silent !== undefined) own.push(filter.silent ? "silent AND verdict = 'fail'" : "NOT silent");
  if (filter.suspect !== undefined) own.push(filter.suspect ? "suspect" : "NOT suspect");
  if (filter.spotCheck !== undefined) own.push(filter.spotCheck ? SPOT_CHECK : `NOT ${SPOT_CHECK}`);
  if (filter.review === "open") own.push(filter.spotCheck ? "review IS NULL" : TO_REVIEW);
  else if (filter.review === "standing") own.push("(review IS NULL OR review <> 'false_alarm')");
  if (filter.agent) own.push(`agent = ${bind(filter.agent)}`);
  if (filter.called) own.push(`${bind(filter.called)} = ANY (tools)`);
  if (filter.assignee === null) own.push(`${ASSIGNEE} IS NULL`);
  else if (filter.assignee) {
    const theirs = `SELECT run_pk FROM assignments WHERE reviewer = ${bind(filter.assignee)} AND until > now()`;
    own.push(`pk = ANY (ARRAY(${theirs}))`);
  }
  if (filter.from) own.push(`started_at >= ${bind(filter.from)}`);
  if (filter.to) own.push(`started_at < ${bind(filter.to)}`);
  if (filter.cursor) {
    const [microseconds, pk] = filter.cursor.split("_");
    const start = `timestamptz 'epoch' + ${bind(`${microseconds} microseconds`)}::text::interval`;
    own.push(`(started_at, pk) < (${start}, ${bind(pk)}::bigint)`);
  }
  const failing = filter.failing ? " AND fails" : "";
  const version = filter.rule && filter.ruleVersion ? ` AND ${RULE_VERSION} = ${bind(filter.ruleVersion)}` : "";
  const findings = filter.rule ? [foundWith("rule", bind([filter.rule])) + failing + version] : [];
  if (filter.incident) findings.push(`SELECT run_pk FROM incident_runs WHERE incident_id = ${bind(filter.incident)}`);
  if (filter.calls) {
    const ofTool = filter.tool ? ` AND tool = ${bind(filter.tool)}` : "";
    findings.push(`SELECT run_pk FROM call_counts WHERE ${CALLS[filter.calls]}${ofTool}`);
  } else if (filter.tool) findings.push(foundWith("tool", bind([filter.tool])) + failing);
  return { own, findings };
}

function decisionsOf({ review }: RunFilter, bind: Bind): string[][] {
  if (!review || review === "open" || review === "standing") return [[]];
  return (REVIEWS[review] ?? [review]).map((decision) => [`review = ${bind(decision)}`]);
}

function matchesOf(q: string, names: NamesInUse, bind: Bind): Partial<Conditions>[] {
  const text = q.toLowerCase();
  const matching = (kind: keyof NamesInUse): string[] =>
    names[kind].filter((name) => name.toLowerCase().includes(text)).slice(0, MAX_MATCHED_NAMES);
  return [
    { own: [`id >= ${bind(q)} AND id < ${bind(`${q}\u{10FFFF}`)}`] },
    { own: [`pk = ANY (ARRAY(SELECT run_pk FROM run_traces WHERE trace_id = ${bind(text)}))`] },
    ...matching("agents").map((agent) => ({ own: [`agent = ${bind(agent)}`] })),
    ...(["rule", "tool"] as const)
      .filter((column) => matching(`${column}s`).length > 0)
      .map((column) => ({ findings: [foundWith(column, bind(matching(`${column}s`)))] })),
  ];
}

function foundWith(column: "rule" | "tool", names: string): string {
  return `SELECT run_pk FROM findings WHERE ${column} = ANY (${names}::text[])`;
}

/**
 * The planner takes a rule's hits to be spread evenly in time. For a bad deploy of last month it would walk every run
 * since. So only the newest runs are walked, and where they do not fill the page, the findings lead instead.
 */
function newest({ own, findings }: Conditions, size: string): string {
  const runs = `SELECT pk, started_at FROM runs WHERE ${own.join(" AND ")}`;
  if (findings.length === 0) return `${runs} ${NEWEST_FIRST} LIMIT ${size}`;
  const probes = findings.map((query) => `EXISTS (${query} AND run_pk = pk OFFSET 0)`);
  return `
    WITH recent AS NOT MATERIALIZED (${runs} ${NEWEST_FIRST} LIMIT ${RECENT_RUNS}),
      hits AS (SELECT * FROM recent WHERE ${probes.join(" AND ")} ${NEWEST_FIRST} LIMIT ${size})
    SELECT * FROM hits UNION (
      ${runs} AND (SELECT count(*) < ${size} FROM hits) AND (SELECT count(*) = ${RECENT_RUNS} FROM recent)
        AND pk = ANY (ARRAY(${findings.join(" INTERSECT ")}))
      ${NEWEST_FIRST} LIMIT ${size})`;
}

export interface NamesInUse {
  agents: string[];
  rules: string[];
  tools: string[];
}

/** The scope's agents, and the rules and tools that its findings name. It costs a few index probes for each name. */
export async function namesInUse(sql: Sql, scope: Scope): Promise<NamesInUse> {
  const inScope = (column: string): string => `EXISTS (
    SELECT FROM (SELECT run_pk FROM findings WHERE ${column} = names.name ORDER BY run_pk DESC) AS hit
    WHERE (SELECT scope FROM runs WHERE pk = run_pk) = $1)`;
  const distinct = (column: string, rows: string, wanted = "true"): string => `ARRAY(
    WITH RECURSIVE names AS (
      (SELECT ${column} AS name FROM ${rows} ORDER BY 1 LIMIT 1)
      UNION ALL
      SELECT (SELECT ${column} FROM ${rows} AND ${column} > names.name ORDER BY 1 LIMIT 1) FROM names WHERE name IS NOT NULL)
    SELECT name FROM names WHERE name IS NOT NULL AND ${wanted} LIMIT 1000)`;
  // A canary run is small, and asking after each of production's names would read all their findings.
  const named = (column: string): string =>
    scope === PRODUCTION
      ? distinct(column, `findings WHERE ${column} IS NOT NULL`, inScope(column))
      : `ARRAY(SELECT DISTINCT ${column} FROM findings
           WHERE run_pk = ANY (ARRAY(SELECT pk FROM runs WHERE scope = $1)) AND ${column} IS NOT NULL ORDER BY 1 LIMIT 1000)`;
  const [names] = await sql.query<NamesInUse>(
    `SELECT ${distinct("agent", "runs WHERE scope = $1")} AS agents, ${named("rule")} AS rules, ${named("tool")} AS tools`,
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
