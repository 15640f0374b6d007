// All that a page shows follows from its address, so every view can be shared as a link.
import { useMemo, useSyncExternalStore } from "react";
import type { Row } from "../../lib/json.js";

export type Query = Record<string, string | number | boolean | null | undefined>;

function subscribe(onChange: () => void): () => void {
  addEventListener("popstate", onChange);
  return () => removeEventListener("popstate", onChange);
}

export function useAddress(): URL {
  const href = useSyncExternalStore(subscribe, () => location.href);
  return useMemo(() => new URL(href), [href]);
}

/** What the browser keeps with an entry of its history, through a reload too. */
interface Visit {
  /** On a run's page: the page that the person came from, before stepping from run to run. */
  from?: string;
  /** On a list of runs: the cursor of the run that they were at. */
  place?: string;
}

export const visit = (): Visit => history.state ?? {};

export const remember = (place: string): void => history.replaceState({ ...visit(), place }, "");

const RUN_PAGE = /^\/runs\/[^?]/;

export function navigate(to: string, { replace = false } = {}): void {
  const here = location.pathname + location.search;
  const state: Visit = RUN_PAGE.test(to) ? { from: RUN_PAGE.test(here) ? visit().from : here } : {};
  history[replace ? "replaceState" : "pushState"](state, "", to);
  dispatchEvent(new PopStateEvent("popstate"));
  if (!replace) scrollTo(0, 0);
}

/** Follows a plain click on a link to another page of the console without loading the document again. */
export function followLink(event: MouseEvent): void {
  const href = (event.target as Element).closest("a:not([target], [download])")?.getAttribute("href") ?? "";
  const modified = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
  if (modified || !/^\/(?!\/|api\/|auth\/)/.test(href)) return;
  event.preventDefault();
  navigate(href);
}

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

export function useQuery(): [Record<string, string | undefined>, (changes: Query) => void] {
  return [Object.fromEntries(useAddress().searchParams), changeQuery];
}

function changeQuery(changes: Query): void {
  const query = { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes };
  navigate(withQuery(location.pathname, query), { replace: true });
}

export function runPath(id: string, scope?: string | null, revision?: number): string {
  return withQuery(`/runs/${encodeURIComponent(id)}`, { scope: scope === "production" ? null : scope, revision });
}

export function rowPath(table: string, key: Row): string {
  return withQuery("/rows", { table, key: JSON.stringify(key) });
}
