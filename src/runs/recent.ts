// What the latest production runs show of how far agents are connected.
import { SNAPSHOTS } from "../model/change.js";
import { PRODUCTION } from "../model/scope.js";
import type { Sql } from "../store/db.js";
import type { ListedRun } from "./sql/lists.js";
import { runsByPk } from "./sql/reads.js";
import { judgementsOf } from "./stored.js";

const RECENT_RUNS = 5000;
/** Of those that have changes, as many as this are read. */
const READ_RUNS = 20;

/** The newest run of each kind. */
export interface RecentRuns {
  latest?: ListedRun;
  withCalls?: ListedRun;
  /** A write in a watched database was tied to one of its calls. */
  withMarker?: ListedRun;
}

export async function readRecentRuns(sql: Sql): Promise<RecentRuns> {
  const newest = (where: string, limit: number): string =>
    `(SELECT pk FROM recent WHERE ${where} ORDER BY started_at DESC, pk DESC LIMIT ${limit})`;
  const picked = await sql.query<{ pk: number }>(
    `WITH recent AS (
       SELECT pk, started_at, call_count, change_count FROM runs WHERE scope = $1 AND merged_into IS NULL
       ORDER BY started_at DESC, pk DESC LIMIT ${RECENT_RUNS})
     ${newest("true", 1)} UNION ${newest("call_count > 0", 1)}
     UNION ${newest("call_count > 0 AND change_count > 0", READ_RUNS)}`,
    [PRODUCTION],
  );
  const runs = await runsByPk(
    sql,
    picked.map(({ pk }) => String(pk)),
  );
  runs.sort((a, b) => b.startedAt.getTime() - a.startedAt.getTime());
  const recent = { latest: runs[0], withCalls: runs.find(({ callCount }) => callCount > 0) };
  for await (const [run, { evidence }] of judgementsOf(sql, runs)) {
    if (evidence.changes.some(({ source, call }) => call && source !== SNAPSHOTS))
      return { ...recent, withMarker: run };
  }
  return recent;
}
