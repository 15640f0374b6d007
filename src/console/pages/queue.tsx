import { CircleCheck, Inbox, SearchX } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { count, plural } from "../lib/format.js";
import { useQuery, visit } from "../lib/location.js";
import { listOf, PAGE, type RunList, useRunList } from "../review/run-list.js";
import { Segments } from "../ui/controls.js";
import { Card, Page } from "../ui/page.js";
import { Empty, Loaded } from "../ui/states.js";
import { When } from "../ui/values.js";
import { apiFilters, FILTERS, QueueFilters } from "./queue-filters.js";
import { QueueList } from "./queue-list.js";

const VIEWS = Object.entries({ open: "To review", spot: "Spot checks", reviewed: "Reviewed", all: "All runs" });

function NoRuns({ list }: { list: RunList }): ReactNode {
  const [query, setQuery] = useQuery();
  const { view = "open", q } = query;
  if (list.state.next)
    return <Empty icon={SearchX} title={query.value ? "No run matches so far" : "More runs follow"} />;
  if (FILTERS.some((name) => query[name])) {
    return (
      <Empty icon={SearchX} title="No run matches">
        <p>{list.isQueue ? "Only runs that wait for a review were searched. Try All runs." : "Try fewer filters."}</p>
        {(q || (query.value && view !== "all")) && (
          <button type="button" onClick={() => setQuery({ view: "all", q: null, value: q ?? query.value })}>
            Look for it in all runs' arguments and rows
          </button>
        )}
      </Empty>
    );
  }
  if (view === "open") {
    return (
      <Empty icon={CircleCheck} title="Nothing to review">
        Failed, inconclusive and suspect runs wait here until someone has looked at them.
      </Empty>
    );
  }
  if (view === "spot") {
    return (
      <Empty icon={CircleCheck} title="No spot check is waiting">
        A few of the runs that nothing flags are drawn at random each day.
      </Empty>
    );
  }
  return <Empty icon={Inbox} title={view === "reviewed" ? "No run has been reviewed" : "No run has arrived"} />;
}

function Searched({ list }: { list: RunList }): ReactNode {
  const { searched, next, reading } = list.state;
  if (!searched) return null;
  return (
    <p className="muted" role="status">
      {reading ? "Searching. So far" : "Searched"} {plural(searched.runs, "run")}
      {searched.backTo && (
        <>
          , back to <When time={searched.backTo} exact />
        </>
      )}
      . {next ? "Older runs have not been searched yet." : "No older run passes the filters."}
    </p>
  );
}

function Runs({ list, scope }: { list: RunList; scope: string }): ReactNode {
  useRunList(list);
  const { rows, next, newer, reading, error } = list.state;
  const { shown } = list;
  // After a reload, only the browser's history knows the place.
  useEffect(() => {
    const { place } = visit();
    if (!place || list.state.place) return;
    list.set({ place });
    void list.reach(place);
  }, [list]);
  const isUsedUp = rows !== undefined && shown.length === 0 && !list.filters.value;
  useEffect(() => void (isUsedUp && (next ? list.more() : list.refresh())), [list, isUsedUp, next]);
  return (
    <>
      <Searched list={list} />
      {newer > 0 && (
        <button type="button" className="newer" onClick={() => list.restart()}>
          {newer < PAGE ? plural(newer, "newer run") : `${count(PAGE)} or more newer runs`}: start from the top
        </button>
      )}
      <Card>
        <Loaded source={{ data: rows, error, mutate: () => list.refresh() }}>
          {() => (
            <>
              {shown.length > 0 ? <QueueList list={list} scope={scope} /> : <NoRuns list={list} />}
              {next && (
                <button type="button" className="more" disabled={reading} onClick={() => list.more()}>
                  {list.filters.value ? "Search further back" : "Show more"}
                </button>
              )}
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}

export function QueuePage(): ReactNode {
  const [query, setQuery] = useQuery();
  const { view = "open", scope } = query;
  const filters = apiFilters(query);
  return (
    <Page
      title="Review queue"
      lead={
        scope ? (
          `Runs of ${scope}`
        ) : view === "spot" ? (
          "Nothing flagged these runs. Say whether each is right or wrong, and the overview estimates what is missed."
        ) : (
          <>
            Newest first. Move with <kbd>j</kbd> and <kbd>k</kbd>, and press <kbd>?</kbd> for all keys.
          </>
        )
      }
      actions={
        <Segments
          label="Which runs"
          value={view}
          options={VIEWS}
          onChange={(value) =>
            setQuery({
              view: value,
              review: null,
              ...(value === "spot" && { verdict: null, rule: null, ruleVersion: null, tool: null }),
            })
          }
        />
      }
    >
      <QueueFilters />
      <Runs key={JSON.stringify(filters)} list={listOf(filters)} scope={scope ?? "production"} />
    </Page>
  );
}
