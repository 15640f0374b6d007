// The rows of the review queue, with the place and the selection that keys and buttons act on.
import { memo, type ReactNode, useEffect, useRef } from "react";
import { useCan } from "../lib/api.js";
import { count, plural } from "../lib/format.js";
import { useKeys } from "../lib/keys.js";
import { remember, runPath } from "../lib/location.js";
import { giveUp, take } from "../review/assignments.js";
import { ReviewButtons, useMyName } from "../review/buttons.js";
import type { ListedRow, RunList } from "../review/run-list.js";
import { Badge, FlagBadge, ReviewBadge, VerdictBadge } from "../ui/badges.js";
import { Table } from "../ui/page.js";
import { When } from "../ui/values.js";

/** A browser refuses to have its history written at the rate of a held key. */
const REMEMBER_AFTER_MS = 200;

interface RowProps {
  list: RunList;
  run: ListedRow;
  me: string | undefined;
  current: boolean;
  /** Undefined for those who may not review. */
  selected: boolean | undefined;
}

const RunRow = memo(function RunRow({ list, run, me, current, selected }: RowProps): ReactNode {
  const [rule, ...otherRules] = run.rules;
  return (
    <tr
      className={`${current ? "current" : ""} ${selected ? "chosen" : ""}`}
      onFocus={() => list.set({ place: run.cursor })}
    >
      {selected !== undefined && (
        <td className="check">
          <input
            type="checkbox"
            aria-label={`Select ${run.id}`}
            checked={selected}
            onChange={() => list.toggle(run.id)}
          />
        </td>
      )}
      <td className="nowrap">
        <VerdictBadge verdict={run.verdict} silent={run.silent} /> <FlagBadge run={run} />
      </td>
      <td className="fill">
        <a
          className="whole-row clip"
          href={runPath(run.id, run.scope)}
          title={run.headline ?? undefined}
          onClick={() => remember(run.cursor)}
        >
          {run.headline ?? (run.tools.join(", ") || "No tool call")}
        </a>
        <small className="clip">
          <bdi className="mono">{run.id}</bdi>
          {rule && ` · ${rule}`}
          {otherRules.length > 0 && ` and ${otherRules.length} more`}
          {run.foundIn && ` · found: ${run.foundIn}`}
        </small>
      </td>
      <td className="nowrap">
        {run.changed && <Badge tone="warn">Changed since</Badge>}{" "}
        <ReviewBadge decision={run.review} spotCheck={run.spotCheck} />
        {run.assignee && !run.review && (
          <small className="clip narrow">{run.assignee === me ? "Yours" : `With ${run.assignee}`}</small>
        )}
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
});

function AssignButton({ scope, runs }: { scope: string; runs: ListedRow[] }): ReactNode {
  const me = useMyName() ?? "";
  const waiting = runs.filter(({ review }) => !review);
  const ids = waiting.map(({ id }) => id);
  const areMine = ids.length > 0 && waiting.every(({ assignee }) => assignee === me);
  const act = ids.length > 0 ? () => void (areMine ? giveUp(scope, ids) : take(scope, ids, me)) : undefined;
  useKeys({ a: act });
  return (
    <button type="button" disabled={!act} aria-keyshortcuts="a" onClick={act}>
      {areMine ? "Give up" : "Assign to me"} <kbd aria-hidden>a</kbd>
    </button>
  );
}

function Toolbar({ list, scope }: { list: RunList; scope: string }): ReactNode {
  const { shown, current } = list;
  const selected = shown.filter(({ id }) => list.state.selection.has(id));
  const targets = selected.length > 0 ? selected : current ? [current] : [];
  const moveOn = (): void => {
    const following = selected.length === 0 && current && list.after(current.cursor)[0];
    list.set({ selection: new Set(), ...(following && { place: following.cursor }) });
  };
  return (
    <div className="toolbar">
      <label className="cluster muted">
        <input
          type="checkbox"
          aria-label="Select all shown"
          checked={selected.length === shown.length}
          onChange={(event) => list.set({ selection: new Set(event.target.checked ? shown.map(({ id }) => id) : []) })}
        />
        {selected.length > 0
          ? `${count(selected.length)} selected`
          : `${plural(shown.length, "run")}${list.state.next ? " shown" : ""}`}
      </label>
      <span className="cluster end">
        <AssignButton scope={scope} runs={targets} />
        <ReviewButtons
          scope={scope}
          spotCheck={(targets.length > 0 ? targets : shown).every(({ spotCheck }) => spotCheck)}
          runs={targets}
          onDecide={moveOn}
        />
      </span>
    </div>
  );
}

export function QueueList({ list, scope }: { list: RunList; scope: string }): ReactNode {
  const canReview = useCan().review;
  const me = useMyName();
  const { shown, current } = list;
  const rows = useRef<HTMLDivElement>(null);
  const arriving = useRef(true);
  const place = current?.cursor;
  const currentLink = (): HTMLElement | null | undefined => rows.current?.querySelector("tr.current a.whole-row");
  useEffect(() => {
    const link = rows.current?.querySelector<HTMLElement>("tr.current a.whole-row");
    const wasArriving = arriving.current;
    arriving.current = false;
    if (!place || !link) return;
    const focused = document.activeElement;
    if (wasArriving) link.scrollIntoView({ block: "center" });
    if (!focused?.matches(".search input") && !link.closest("tr")?.contains(focused)) link.focus();
    void list.reach(place);
    const timer = setTimeout(() => remember(place), REMEMBER_AFTER_MS);
    return () => clearTimeout(timer);
  }, [list, place]);
  function move(by: number): void {
    const row = shown[current ? shown.indexOf(current) + by : 0];
    if (row) list.set({ place: row.cursor });
    else currentLink()?.focus();
  }
  useKeys({ j: () => move(1), k: () => move(-1), x: canReview && current && (() => list.toggle(current.id)) });
  return (
    <div ref={rows}>
      {canReview && <Toolbar list={list} scope={scope} />}
      <Table headings={[...(canReview ? ["_Select"] : []), "Verdict", "Run", "_Review", "Agent", ">Started"]}>
        {shown.map((run) => (
          <RunRow
            key={run.id}
            list={list}
            run={run}
            me={me}
            current={run === current}
            selected={canReview ? list.state.selection.has(run.id) : undefined}
          />
        ))}
      </Table>
    </div>
  );
}
