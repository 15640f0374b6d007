// What became of the person's decisions. It is on every page.
import { X } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { Skipped } from "../../reviews/schemas.js";
import { count, plural, sentence } from "../lib/format.js";
import { useKeys } from "../lib/keys.js";
import { runPath } from "../lib/location.js";
import { ReviewBadge } from "../ui/badges.js";
import { Notice } from "../ui/states.js";
import { LongText, When } from "../ui/values.js";
import { TakeBackDialog } from "./dialogs.js";
import { discard, type Save, save, saves, type Unsaved } from "./saves.js";
import { useStore } from "./store.js";

const MAX_NAMED = 5;
const SAVED_SHOWN_MS = 20_000;

function RunLink({ id, scope }: { id: string; scope: string }): ReactNode {
  return (
    <a href={runPath(id, scope)}>
      <bdi className="mono">{id}</bdi>
    </a>
  );
}

function Refusal({ skipped: { id, reason, standing }, scope }: { skipped: Skipped; scope: string }): ReactNode {
  return (
    <li>
      <RunLink id={id} scope={scope} />:{" "}
      {standing ? (
        <>
          <b>{standing.reviewer}</b> decided first, <When time={standing.at} />:{" "}
          <ReviewBadge decision={standing.decision} /> {standing.note && <LongText text={standing.note} />}
        </>
      ) : (
        sentence(reason)
      )}
    </li>
  );
}

function NotSaved({ unsaved }: { unsaved: Unsaved }): ReactNode {
  const { key, error, skipped = [], ...wanted } = unsaved;
  const { scope, runs, name, note, decision } = wanted;
  const [whole, setWhole] = useState(false);
  const named = whole ? skipped : skipped.slice(0, MAX_NAMED);
  const standing = new Map(skipped.map((one) => [one.id, one.standing]));
  const canReplace = decision && skipped.some((one) => one.standing);
  function again(): void {
    discard(key);
    const asSeen = runs.map((run) => {
      const first = standing.get(run.id);
      return first ? { ...run, review: first.decision, reviewId: first.id } : run;
    });
    void save({ ...wanted, runs: asSeen });
  }
  return (
    <Notice tone="bad">
      <div className="stack">
        <p>
          <b>Not saved:</b> {name}, for{" "}
          {runs.length === 1 && runs[0] ? <RunLink id={runs[0].id} scope={scope} /> : plural(runs.length, "run")}.{" "}
          {error && sentence(error)}
        </p>
        {named.length > 0 && (
          <ul>
            {named.map((one) => (
              <Refusal key={one.id} skipped={one} scope={scope} />
            ))}
          </ul>
        )}
        {note && (
          <p dir="auto">
            Your note: <LongText text={note} />
          </p>
        )}
        <div className="cluster">
          {named.length < skipped.length && (
            <button type="button" onClick={() => setWhole(true)}>
              Show all {count(skipped.length)}
            </button>
          )}
          {(error || (canReplace && named.length === skipped.length)) && (
            <button type="button" onClick={again}>
              {error ? "Try again" : "Replace with mine"}
            </button>
          )}
          <button type="button" onClick={() => discard(key)}>
            {canReplace ? "Keep the first" : "Discard"}
          </button>
        </div>
      </div>
    </Notice>
  );
}

function Saved({ saved, onTakeBack }: { saved: Save; onTakeBack(): void }): ReactNode {
  const { scope, runs, name, decision } = saved;
  const close = (): void => saves.set({ saved: undefined });
  useKeys({ z: decision !== null && onTakeBack });
  useEffect(() => {
    const timer = setTimeout(() => saves.state.saved === saved && saves.set({ saved: undefined }), SAVED_SHOWN_MS);
    return () => clearTimeout(timer);
  }, [saved]);
  return (
    <div className="outcome cluster">
      <span>
        {name}: {plural(runs.length, "run")}.
      </span>
      {runs.length === 1 && runs[0] && (
        <a href={runPath(runs[0].id, scope)}>
          {decision === "confirmed" && scope === "production" ? "Open it, for the SQL that undoes it" : "Open it"}
        </a>
      )}
      {decision && (
        <button type="button" className="link" aria-keyshortcuts="z" onClick={onTakeBack}>
          Take back <kbd aria-hidden>z</kbd>
        </button>
      )}
      <button type="button" className="icon" aria-label="Close this message" onClick={close}>
        <X size={14} />
      </button>
    </div>
  );
}

export function Outcomes(): ReactNode {
  const { lost, saving, unsaved, saved } = useStore(saves);
  const [takingBack, setTakingBack] = useState<Save>();
  const atRisk = saving + unsaved.length > 0;
  useEffect(() => {
    if (!atRisk) return;
    const warn = (event: Event): void => event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [atRisk]);
  return (
    <aside className="outcomes" aria-label="Your decisions">
      {lost > 0 && (
        <Notice tone="bad">
          <b>Not saved:</b> {plural(lost, "decision")} from before this tab was reloaded or signed out.{" "}
          <button type="button" className="link" onClick={() => saves.set({ lost: 0 })}>
            Dismiss
          </button>
        </Notice>
      )}
      {unsaved.map((one) => (
        <NotSaved key={one.key} unsaved={one} />
      ))}
      <div role="status">
        {saving > 0 && <div className="outcome">Saving {plural(saving, "decision")}…</div>}
        {saved && <Saved saved={saved} onTakeBack={() => setTakingBack(saved)} />}
      </div>
      {takingBack && <TakeBackDialog {...takingBack} onClose={() => setTakingBack(undefined)} />}
    </aside>
  );
}
