import { Search, X } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useRef, useState } from "react";
import type { NamesInUse } from "../../runs/sql/lists.js";
import { apiUrl, useApi } from "../lib/api.js";
import { clock, day } from "../lib/format.js";
import { useKeys } from "../lib/keys.js";
import { type Query, useQuery } from "../lib/location.js";
import { DECISION_NAMES } from "../ui/badges.js";
import { asOptions, Filter } from "../ui/controls.js";

const TYPING_PAUSE_MS = 200;
export const FILTERS = [
  "q",
  "verdict",
  "review",
  "agent",
  "rule",
  "tool",
  "calls",
  "from",
  "to",
  "value",
  "assigned",
  "ruleVersion",
  "failing",
  "called",
  "spotCheck",
  "incident",
];

const TO_REVIEW = Object.entries({
  silent: "Silent fail",
  fail: "Fail",
  inconclusive: "Inconclusive",
  suspect: "Suspect",
});
const OTHERS = Object.entries({
  unchecked: "Unchecked",
  pass: "Pass",
  pending: "Pending",
  judged: "Judged",
  unjudged: "Left unjudged",
});
const CALLS = Object.entries({
  blocked: "Blocked",
  would_block: "Would be blocked",
  recoverable: "Recoverable error",
  unrecovered: "Not recovered",
});
const REVIEWS = Object.entries({
  ...DECISION_NAMES,
  wrong: "Confirmed or fixed",
  any: "Reviewed",
  standing: "Not a false alarm",
});
const ASSIGNED = Object.entries({ me: "Mine", nobody: "Nobody's" });

const bound = (name: string) => (text: string) => {
  const time = new Date(text);
  return `${name} ${Number.isNaN(time.getTime()) ? text : `${day(time)}, ${clock(time)}`}`;
};

/** The filters that only links set, in words. */
const CHIPS: Record<string, (value: string) => string> = {
  ruleVersion: (version) => `version ${version.slice(0, 12)}`,
  failing: () => "failing findings only",
  called: (tool) => `called ${tool}`,
  spotCheck: () => "spot checks",
  incident: (id) => `incident ${id}`,
  from: bound("from"),
  to: bound("to"),
};

/** The page's address as the API's filters. */
export function apiFilters(query: Record<string, string | undefined>): Query {
  const { view = "open", verdict, review, scope, spotCheck } = query;
  return {
    scope,
    ...Object.fromEntries(FILTERS.map((name) => [name, query[name]])),
    ...((verdict === "silent" || verdict === "suspect") && { verdict: undefined, [verdict]: true }),
    spotCheck: view === "spot" || spotCheck,
    review: view === "open" || view === "spot" ? "open" : (review ?? (view === "reviewed" ? "any" : undefined)),
  };
}

/** A search for a name starts as it is typed. One for a value reads whole runs, so it waits for Enter. */
function SearchBox({ name, label, hint }: { name: "q" | "value"; label: string; hint: string }): ReactNode {
  const [{ [name]: wanted = "" }, setQuery] = useQuery();
  const [typed, setTyped] = useState<string>();
  const input = useRef<HTMLInputElement>(null);
  const hotkey = name === "q" ? "/" : "v";
  useKeys({ [hotkey]: () => input.current?.select() });
  const search = useCallback(() => {
    if (typed !== undefined) setQuery({ [name]: typed });
    setTyped(undefined);
  }, [name, typed, setQuery]);
  useEffect(() => {
    if (typed === undefined || (name === "value" && typed !== "")) return;
    const timer = setTimeout(search, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [name, typed, search]);
  return (
    <label className="search">
      <Search size={14} />
      <input
        ref={input}
        aria-label={label}
        placeholder={hint}
        maxLength={500}
        value={typed ?? wanted}
        onChange={(event) => setTyped(event.target.value)}
        onBlur={search}
        onKeyDown={({ key, nativeEvent, currentTarget }) => {
          if (["Enter", "Escape"].includes(key) && !nativeEvent.isComposing) currentTarget.blur();
        }}
      />
      <kbd aria-hidden>{hotkey}</kbd>
    </label>
  );
}

export function QueueFilters(): ReactNode {
  const [query, setQuery] = useQuery();
  const names = useApi<NamesInUse>(apiUrl("/run-filters", { scope: query.scope })).data;
  const queue = (query.view ?? "open") === "open";
  const spot = query.view === "spot";
  const filter = (name: string, options: [string, string][], label = name): ReactNode => (
    <Filter
      label={label}
      value={query[name] ?? ""}
      options={options}
      onChange={(value) => setQuery({ [name]: value, ...(name === "rule" && { ruleVersion: null }) })}
    />
  );
  return (
    <search className="cluster">
      <SearchBox name="q" label="Search" hint="Run id, trace id, agent, rule or tool" />
      <SearchBox name="value" label="Value" hint="A value in arguments or rows" />
      {!spot && filter("verdict", queue ? TO_REVIEW : [...TO_REVIEW, ...OTHERS])}
      {!queue && !spot && filter("review", REVIEWS)}
      {filter("agent", asOptions(names?.agents))}
      {!spot && filter("rule", asOptions(names?.rules))}
      {!spot && filter("tool", asOptions(names?.tools))}
      {(query.view === "all" || query.calls) && filter("calls", CALLS)}
      {(queue || spot || query.assigned) && filter("assigned", ASSIGNED, "assignee")}
      {Object.entries(CHIPS).map(
        ([name, words]) =>
          query[name] && (
            <button
              key={name}
              type="button"
              className="set"
              title="Remove this filter"
              onClick={() => setQuery({ [name]: null })}
            >
              {words(query[name])} <X size={13} />
            </button>
          ),
      )}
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
