import { CircleCheck, Inbox, SearchX } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import type { RunSummary } from "../../runs/replies.js";
import { apiUrl, useCan, usePages } from "../lib/api.js";
import { count, plural } from "../lib/format.js";
import { useKeys } from "../lib/keys.js";
import { runPath, trail, useAddress, useQuery } from "../lib/location.js";
import { FlagBadge, ReviewBadge, VerdictBadge } from "../ui/badges.js";
import { Segments } from "../ui/controls.js";
import { Card, Page, Table } from "../ui/page.js";
import { ReviewButtons } from "../ui/review.js";
import { Empty, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";
import { apiFilters, FILTERS, QueueFilters } from "./queue-filters.js";

const VIEWS = Object.entries({ open: "To review", spot: "Spot checks", reviewed: "Reviewed", all: "All runs" });

interface RowProps {
  run: RunSummary;
  current: boolean;
  /** Undefined for those who may not review. */
  selected: boolean | undefined;
  onToggle(): void;
  onFocus(): void;
}

function RunRow({ run, current, selected, onToggle, onFocus }: RowProps): ReactNode {
  const [rule, ...otherRules] = run.rules;
  return (
    <tr className={`${current ? "current" : ""} ${selected ? "chosen" : ""}`} onFocus={onFocus}>
      {selected !== undefined && (
        <td className="check">
          <input type="checkbox" aria-label={`Select ${run.id}`} checked={selected} onChange={onToggle} />
        </td>
      )}
      <td className="nowrap">
        <VerdictBadge verdict={run.verdict} silent={run.silent} /> <FlagBadge run={run} />
      </td>
      <td className="fill">
        <a className="whole-row clip" href={runPath(run.id, run.scope)} title={run.headline ?? undefined}>
          {run.headline ?? (run.tools.join(", ") || "No tool call")}
        </a>
        <small className="clip">
          <bdi className="mono">{run.id}</bdi>
          {rule && ` · ${rule}`}
          {otherRules.length > 0 && ` and ${otherRules.length} more`}
        </small>
      </td>
      <td>
        <ReviewBadge decision={run.review} spotCheck={run.spotCheck} />
      </td>
      <td>
        <span className="clip narrow">{run.agent}</span>
        <small className="clip narrow">{run.agentVersion}</small>
      </td>
      <td className="number">
        <When time={run.startedAt} />
      </td>
    </tr>
  );
}

function RunList({ runs, scope, more }: { runs: RunSummary[]; scope?: string; more?: () => void }): ReactNode {
  const canReview = useCan().review;
  const list = useRef<HTMLDivElement>(null);
  const [selection, setSelection] = useState<ReadonlySet<string>>(new Set());
  // The cursor stays on its run as new ones arrive, and moves to the next when its run leaves the list.
  const [cursor, setCursor] = useState<{ id: string; index: number }>();
  const found = runs.findIndex(({ id }) => id === cursor?.id);
  const index = found === -1 ? Math.min(cursor?.index ?? -1, runs.length - 1) : found;
  const current = runs[index];
  const link = (at: number): HTMLElement | undefined => list.current?.querySelectorAll<HTMLElement>("a.whole-row")[at];
  const toggle = (id: string): void =>
    setSelection(new Set(selection.has(id) ? [...selection].filter((other) => other !== id) : [...selection, id]));
  const lostFocus = found === -1 && current !== undefined;
  useEffect(() => {
    if (lostFocus && document.activeElement === document.body) link(index)?.focus();
  });
  useKeys({
    j: () => (index + 1 < runs.length ? link(index + 1)?.focus() : more?.()),
    k: () => link(Math.max(0, index - 1))?.focus(),
    x: canReview && current && (() => toggle(current.id)),
  });

  const selected = runs.filter(({ id }) => selection.has(id));
  const targets = selected.length > 0 ? selected : current ? [current] : [];
  const name = targets.length === 1 ? targets[0]?.id : plural(targets.length, "run");
  return (
    <div ref={list}>
      {canReview && (
        <div className="toolbar">
          <label className="cluster muted">
            <input
              type="checkbox"
              aria-label="Select all shown"
              checked={selected.length === runs.length}
              onChange={(event) => setSelection(new Set(event.target.checked ? runs.map(({ id }) => id) : []))}
            />
            {selected.length > 0
              ? `${count(selected.length)} selected`
              : `${plural(runs.length, "run")}${more ? " shown" : ""}`}
          </label>
          <span className="cluster end">
            <ReviewButtons
              scope={scope}
              spotCheck={(targets.length > 0 ? targets : runs).every(({ spotCheck }) => spotCheck)}
              target={name && targets.length > 0 ? { name, runs: () => targets } : undefined}
              onDone={() => setSelection(new Set())}
            />
          </span>
        </div>
      )}
      <Table headings={[...(canReview ? ["_Select"] : []), "Verdict", "Run", "_Review", "Agent", ">Started"]}>
        {runs.map((run, at) => (
          <RunRow
            key={run.id}
            run={run}
            current={at === index}
            selected={canReview ? selection.has(run.id) : undefined}
            onToggle={() => toggle(run.id)}
            onFocus={() => setCursor({ id: run.id, index: at })}
          />
        ))}
      </Table>
    </div>
  );
}

export function QueuePage(): ReactNode {
  const [query, setQuery] = useQuery();
  const { view = "open", scope } = query;
  const url = apiUrl("/runs", apiFilters(query));
  const pages = usePages<RunSummary>(url);
  const { pathname, search } = useAddress();
  useEffect(() => {
    Object.assign(trail, { path: pathname + search, ids: pages.data?.map(({ id }) => id) ?? [] });
  });
  const empty = FILTERS.some((name) => query[name]) ? (
    <Empty icon={SearchX} title="No run matches">
      {view === "open" ? "Only runs that wait for a review were searched. Try All runs." : "Try fewer filters."}
    </Empty>
  ) : view === "open" ? (
    <Empty icon={CircleCheck} title="Nothing to review">
      Failed, inconclusive and suspect runs wait here until someone has looked at them.
    </Empty>
  ) : view === "spot" ? (
    <Empty icon={CircleCheck} title="No spot check is waiting">
      A few of the runs that nothing flags are drawn at random each day.
    </Empty>
  ) : (
    <Empty icon={Inbox} title={view === "reviewed" ? "No run has been reviewed" : "No run has arrived"} />
  );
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
            setQuery({ view: value, review: null, ...(value === "spot" && { verdict: null, rule: null, tool: null }) })
          }
        />
      }
    >
      <QueueFilters />
      <Card>
        <Paged pages={pages} empty={empty}>
          {(runs) => <RunList key={url} runs={runs} scope={scope} more={pages.more} />}
        </Paged>
      </Card>
    </Page>
  );
}
