// Lists the runs that called a tool. No index has a run's tools, so the rollups say in which half hours to look.
import type { Db } from "../../store/db.js";
import { type ListedRun, listRuns, type RunFilter } from "../sql/lists.js";
import { countRuns } from "./count.js";
import { HALF_HOUR_MS, type Interval } from "./cover.js";

/** Past this many, the other filters are what is rare, and one query reads the rest. */
const MAX_INTERVALS = 60;

/** As `listRuns`, at a cost that does not grow where the tool is rare. Rollups know only the tools of judged runs. */
export async function listCallers(db: Db, filter: RunFilter, limit: number): Promise<ListedRun[]> {
  if (!filter.called || !filter.verdict || filter.verdict === "pending") return listRuns(db, filter, limit);
  const runs: ListedRun[] = [];
  for (const { fromMs, toMs } of await intervalsOf(db, filter)) {
    runs.push(...(await listRuns(db, { ...filter, from: new Date(fromMs), to: new Date(toMs) }, limit - runs.length)));
    if (runs.length === limit) break;
  }
  return runs;
}

/** Newest first. */
async function intervalsOf(db: Db, { scope, called, from, to, cursor }: RunFilter): Promise<Interval[]> {
  const fromMs = from?.getTime() ?? -Infinity;
  const toMs = Math.min(
    to?.getTime() ?? Infinity,
    cursor ? Math.floor(Number.parseInt(cursor, 10) / 1000) + 1 : Infinity,
  );
  const counts = await countRuns(db, { scope, facets: ["called"], name: called, bucketMs: HALF_HOUR_MS, fromMs, toMs });
  const intervals: Interval[] = [];
  for (const { atMs } of counts.sort((a, b) => b.atMs - a.atMs)) {
    const own = { fromMs: Math.max(atMs, fromMs), toMs: Math.min(atMs + HALF_HOUR_MS, toMs) };
    const later = intervals.at(-1);
    if (later && (later.fromMs === own.toMs || intervals.length === MAX_INTERVALS)) later.fromMs = own.fromMs;
    else intervals.push(own);
  }
  return intervals;
}
