import { Search, X } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import type { NamesInUse } from "../../runs/sql/lists.js";
import { apiUrl, useApi } from "../lib/api.js";
import { clock, day } from "../lib/format.js";
import { useKeys } from "../lib/keys.js";
import { type Query, useQuery } from "../lib/location.js";
import { DECISION_NAMES } from "../ui/badges.js";
import { asOptions, Filter } from "../ui/controls.js";

const TYPING_PAUSE_MS = 200;
export const FILTERS = ["q", "verdict", "review", "agent", "rule", "tool", "calls", "from", "to"];

const TO_REVIEW = Object.entries({
  silent: "Silent fail",
  fail: "Fail",
  inconclusive: "Inconclusive",
  suspect: "Suspect",
});
const OTHERS = Object.entries({ unchecked: "Unchecked", pass: "Pass", pending: "Pending" });
const CALLS = Object.entries({ blocked: "Blocked", would_block: "Would be blocked", unrecovered: "Not recovered" });

/** The page's address as the API's filters. */
export function apiFilters(query: Record<string, string | undefined>): Query {
  const { view = "open", verdict, review, scope, q, agent, rule, tool, calls, from, to } = query;
  return {
    ...{ scope, q, agent, rule, tool, calls, from, to },
    ...(verdict === "silent" || verdict === "suspect" ? { [verdict]: true } : { verdict }),
    spotCheck: view === "spot" || undefined,
    review: view === "open" || view === "spot" ? "open" : (review ?? (view === "reviewed" ? "any" : undefined)),
  };
}

function SearchBox(): ReactNode {
  const [{ q = "" }, setQuery] = useQuery();
  const [typed, setTyped] = useState<string>();
  const input = useRef<HTMLInputElement>(null);
  useKeys({ "/": () => input.current?.select() });
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => {
      setQuery({ q: typed });
      setTyped(undefined);
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed, setQuery]);
  return (
    <label className="search">
      <Search size={14} />
      <input
        ref={input}
        aria-label="Search"
        placeholder="Run id, trace id, agent, rule or tool"
        value={typed ?? q}
        onChange={(event) => setTyped(event.target.value)}
        onKeyDown={(event) => ["Enter", "Escape"].includes(event.key) && event.currentTarget.blur()}
      />
      <kbd aria-hidden>/</kbd>
    </label>
  );
}

export function QueueFilters(): ReactNode {
  const [query, setQuery] = useQuery();
  const names = useApi<NamesInUse>(apiUrl("/run-filters", { scope: query.scope })).data;
  const queue = (query.view ?? "open") === "open";
  const spot = query.view === "spot";
  const filter = (name: string, options: [string, string][]): ReactNode => (
    <Filter
      label={name}
      value={query[name] ?? ""}
      options={options}
      onChange={(value) => setQuery({ [name]: value })}
    />
  );
  const bound = (name: "from" | "to"): ReactNode => {
    const time = new Date(query[name] ?? Number.NaN);
    if (Number.isNaN(time.getTime())) return null;
    return (
      <button type="button" className="set" title="Remove this filter" onClick={() => setQuery({ [name]: null })}>
        {name} {day(time)}, {clock(time)} <X size={13} />
      </button>
    );
  };
  return (
    <search className="cluster">
      <SearchBox />
      {!spot && filter("verdict", queue ? TO_REVIEW : [...TO_REVIEW, ...OTHERS])}
      {!queue && !spot && filter("review", Object.entries({ ...DECISION_NAMES, wrong: "Confirmed or fixed" }))}
      {filter("agent", asOptions(names?.agents))}
      {!spot && filter("rule", asOptions(names?.rules))}
      {!spot && filter("tool", asOptions(names?.tools))}
      {(query.view === "all" || query.calls) && filter("calls", CALLS)}
      {bound("from")}
      {bound("to")}
      {FILTERS.some((name) => query[name]) && (
        <button
          type="button"
          className="link"
          onClick={() => setQuery(Object.fromEntries(FILTERS.map((name) => [name, null])))}
        >
          Clear filters
        </button>
      )}
    </search>
  );
}
