// Goes from a run to its neighbours in the list that it was opened from, and back there.
import { useEffect } from "react";
import type { RunDetail } from "../../runs/replies.js";
import { runUrl, useApi, useCan } from "../lib/api.js";
import { navigate, type Query, runPath, visit, withQuery } from "../lib/location.js";
import { apiFilters } from "../pages/queue-filters.js";
import { useMyName } from "../review/buttons.js";
import { type ListedRow, listOf, type RunList, useRunList } from "../review/run-list.js";

/** The next run is read ahead, unless it has more calls and changes than this. */
const MAX_READ_AHEAD = 200;
/** Nobody has read a run this soon after stepping to it. */
const UNREAD_MS = 400;

let lastStep = { id: "", atMs: 0 };

/** Whether the person has only just stepped on to this run, so that it can still be passed over. */
export const justSteppedTo = (id: string): boolean =>
  lastStep.id === id && performance.now() - lastStep.atMs < UNREAD_MS && !document.querySelector("dialog[open]");

const listPathOf = (scope: string): string => withQuery("/runs", scope === "production" ? {} : { view: "all", scope });

function filtersOf(path: string): Query | undefined {
  const { pathname, searchParams } = new URL(path, location.origin);
  if (/^\/runs\/?$/.test(pathname)) return apiFilters(Object.fromEntries(searchParams));
  const incident = /^\/incidents\/(\d+)$/.exec(pathname)?.[1];
  return incident ? { incident, review: "open" } : undefined;
}

/** The page that the run was opened from, and its list if it has one. It is never another scope's. */
export function originOf(scope: string): { path: string; list?: RunList } {
  const { from } = visit();
  if (!from) return { path: listPathOf(scope) };
  const filters = filtersOf(from);
  if (filters && (filters.scope ?? "production") === scope) return { path: from, list: listOf(filters) };
  const isOfScope = !filters && (scope === "production" || from.startsWith("/canary"));
  return { path: isOfScope ? from : listPathOf(scope) };
}

export interface Steps {
  previous?(): void;
  next?(options?: { replace: boolean }): void;
}

/** In a queue, `next` passes over the runs that other reviewers have. */
export function useSteps(list: RunList | undefined, run: RunDetail, isLatest: boolean): Steps {
  const state = useRunList(list);
  const me = useMyName();
  const shares = useCan().review && list?.isQueue;
  const isFree = ({ id, assignee }: ListedRow): boolean => id !== run.id && (!shares || !assignee || assignee === me);
  const place = state?.rows?.find(({ id }) => id === run.id)?.cursor ?? run.cursor;
  const following = (): ListedRow | undefined => list?.after(place).find(isFree);
  const ahead = following();
  useApi(
    ahead && ahead.callCount + ahead.changeCount <= MAX_READ_AHEAD ? runUrl(ahead.id, "", { scope: run.scope }) : null,
  );
  // biome-ignore lint/correctness/useExhaustiveDependencies: `isFree` changes only with the run
  useEffect(() => {
    if (isLatest) list?.visit(run);
    void list?.reach(place, isFree);
  }, [list, run, isLatest]);
  if (!list) return {};

  async function next(options?: { replace: boolean }): Promise<void> {
    const here = location.href;
    if (!following()) await list?.reach(place, isFree);
    const row = following();
    if (!row || location.href !== here) return;
    lastStep = { id: row.id, atMs: performance.now() };
    navigate(runPath(row.id, row.scope), options);
  }
  const above = list.before(place);
  return {
    previous: above && (() => navigate(runPath(above.id, above.scope))),
    next: ahead || !state?.rows || state.next ? next : undefined,
  };
}
