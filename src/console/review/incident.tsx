// One decision on an incident's runs: those that were there when its page was opened, at the revisions that they had.
import { type ReactNode, useCallback, useEffect, useState } from "react";
import type { IncidentView } from "../../alerts/schemas.js";
import type { IncidentToReview } from "../../reviews/schemas.js";
import { apiUrl, get, useCan } from "../lib/api.js";
import { count, plural } from "../lib/format.js";
import { Failure, Notice } from "../ui/states.js";
import { type Choice, ChoiceButtons, DecisionDialog } from "./buttons.js";

type Runs = IncidentToReview["runs"];

const MAX_LISTED = 100;

function RunNames({ runs }: { runs: Runs }): ReactNode {
  const names = runs.slice(0, MAX_LISTED).map(({ id }) => id);
  return (
    <small className="run-names mono" tabIndex={runs.length > 5 ? 0 : undefined}>
      {names.join(", ")}
      {runs.length > names.length && ` and ${count(runs.length - names.length)} more`}
    </small>
  );
}

function Include({
  on,
  onChange,
  children,
}: {
  on: boolean;
  onChange(on: boolean): void;
  children: ReactNode;
}): ReactNode {
  return (
    <label className="include">
      <input type="checkbox" checked={on} onChange={(event) => onChange(event.target.checked)} /> {children}
    </label>
  );
}

interface Snapshots {
  /** The open runs when the page was opened. */
  seen: Runs;
  /** Those when the dialog was, once they are known. */
  now?: Runs;
}

function IncidentDialog({
  id,
  choice,
  seen,
  now = seen,
  onClose,
}: Snapshots & { id: number; choice: Choice; onClose(): void }): ReactNode {
  const [withLate, setWithLate] = useState(false);
  const [withShared, setWithShared] = useState(false);
  const revisions = new Map(seen.map((run) => [run.id, run.revision]));
  const late = new Set(now.filter((run) => revisions.get(run.id) !== run.revision));
  const timely = now.filter((run) => withLate || !late.has(run));
  const shared = new Set(timely.filter((run) => run.otherRules.length + run.otherIncidents.length > 0));
  const runs = timely.filter((run) => withShared || !shared.has(run));
  const rules = [...new Set([...shared].flatMap((run) => run.otherRules))];
  const incidents = [...new Set([...shared].flatMap((run) => run.otherIncidents))];
  return (
    <DecisionDialog
      choice={choice}
      scope="production"
      runs={runs}
      name={`${plural(runs.length, "open run")} of incident ${id}`}
      onClose={onClose}
    >
      <RunNames runs={runs} />
      {late.size > 0 && (
        <Notice tone="warn">
          {plural(late.size, "run")} arrived or changed after you opened this page: <RunNames runs={[...late]} />
          <Include on={withLate} onChange={setWithLate}>
            Include the runs that came later
          </Include>
        </Notice>
      )}
      {shared.size > 0 && (
        <Notice tone="warn">
          {plural(shared.size, "run")} also broke {rules.join(", ") || "another rule"}. A decision covers the whole run
          {incidents.length > 0 &&
            `, so it would also take them out of ${incidents.map((other) => `incident ${other}`).join(" and ")}, which may resolve`}
          : <RunNames runs={[...shared]} />
          <Include on={withShared} onChange={setWithShared}>
            Include the runs that broke other rules
          </Include>
        </Notice>
      )}
    </DecisionDialog>
  );
}

export function IncidentReview({ incident: { id, openRunCount } }: { incident: IncidentView }): ReactNode {
  const allowed = useCan().review && openRunCount > 0;
  const [snapshots, setSnapshots] = useState<Snapshots>();
  const [choice, setChoice] = useState<Choice>();
  const [error, setError] = useState<string>();
  const read = useCallback(
    () =>
      get<IncidentToReview>(apiUrl(`/incidents/${id}/to-review`)).then(
        ({ runs }) => {
          setSnapshots((known) => ({ seen: known?.seen ?? runs, now: runs }));
          setError(undefined);
          return true;
        },
        (failure: Error) => void setError(failure.message),
      ),
    [id],
  );
  useEffect(() => void (allowed && read()), [allowed, read]);
  if (!allowed) return null;
  return (
    <>
      <ChoiceButtons
        onChoose={(chosen) => {
          setChoice(chosen);
          void read();
        }}
      />
      <Failure error={error} />
      {choice && snapshots && (
        <IncidentDialog id={id} choice={choice} {...snapshots} onClose={() => setChoice(undefined)} />
      )}
    </>
  );
}
