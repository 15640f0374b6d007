import { type ReactNode, useState } from "react";
import type { Decision } from "../../runs/replies.js";
import { useCan, useSession } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useKeys } from "../lib/keys.js";
import { DECISION_NAMES, SPOT_CHECK_NAMES } from "../ui/badges.js";
import { Notice } from "../ui/states.js";
import { NoteDialog, nameOf } from "./dialogs.js";
import { type SeenRun, save } from "./saves.js";

export interface Choice {
  decision: Decision;
  key: string;
  verb: string;
  /** What is said once it is recorded. */
  done: string;
  meaning: string;
}

const CHOICES = [
  { decision: "confirmed", key: "c", verb: "Confirm", meaning: "The write is wrong, and is still to be put right." },
  {
    decision: "false_alarm",
    key: "f",
    verb: "False alarm",
    meaning: "The run was right. This counts against its rules.",
  },
  { decision: "fixed", key: "d", verb: "Fixed", meaning: "The write was wrong, and has been put right." },
] as const;

function choicesFor(spotCheck: boolean): Choice[] {
  return CHOICES.map((choice) => {
    if (!spotCheck) return { ...choice, done: DECISION_NAMES[choice.decision] };
    const name = SPOT_CHECK_NAMES[choice.decision];
    const meaning = choice.decision === "false_alarm" ? "The run did what it should have." : choice.meaning;
    return { ...choice, verb: name, done: name, meaning };
  });
}

export const useMyName = (): string | undefined => useSession().data?.principal?.name;

/** The three decisions, with their keys. Viewers see nothing. */
export function ChoiceButtons({
  spotCheck = false,
  onChoose,
}: {
  spotCheck?: boolean;
  onChoose: ((choice: Choice) => void) | undefined;
}): ReactNode {
  const allowed = useCan().review;
  const choices = choicesFor(spotCheck);
  useKeys(Object.fromEntries(choices.map((choice) => [choice.key, allowed && onChoose && (() => onChoose(choice))])));
  if (!allowed) return null;
  return choices.map((choice) => (
    <button
      key={choice.key}
      type="button"
      disabled={!onChoose}
      aria-keyshortcuts={choice.key}
      onClick={() => onChoose?.(choice)}
    >
      {choice.verb} <kbd aria-hidden>{choice.key}</kbd>
    </button>
  ));
}

interface DecisionDialogProps {
  choice: Choice;
  scope: string;
  runs: SeenRun[];
  /** What the title calls the runs. */
  name?: string;
  /** Called just before the decision is sent. */
  onDecide?(decision: Decision): void;
  onClose(): void;
  children?: ReactNode;
}

export function DecisionDialog(props: DecisionDialogProps): ReactNode {
  const { choice, scope, runs, name = nameOf(runs), onDecide, onClose, children } = props;
  const me = useMyName();
  const taken = runs.filter(({ assignee }) => assignee && assignee !== me);
  const decided = runs.filter(({ review }) => review);
  const some = (part: SeenRun[]): string => (runs.length === 1 ? "this run" : `${plural(part.length, "run")} of these`);
  return (
    <NoteDialog
      title={`${choice.verb}: ${name}`}
      submit="Record review"
      objection={runs.length === 0 ? "No run is included, so nothing would be decided." : undefined}
      onClose={onClose}
      onSubmit={(note) => {
        onDecide?.(choice.decision);
        void save({ scope, runs, decision: choice.decision, name: choice.done, note });
      }}
    >
      <p>{choice.meaning}</p>
      {taken.length > 0 && (
        <Notice tone="warn">
          Somebody else is working on {some(taken)}: {[...new Set(taken.map(({ assignee }) => assignee))].join(", ")}.
        </Notice>
      )}
      {decided.length > 0 && <Notice tone="warn">This replaces the decision that stands on {some(decided)}.</Notice>}
      {children}
    </NoteDialog>
  );
}

interface ReviewButtonsProps extends Pick<DecisionDialogProps, "scope" | "runs" | "onDecide"> {
  spotCheck?: boolean;
}

export function ReviewButtons({ runs, spotCheck, ...rest }: ReviewButtonsProps): ReactNode {
  // The runs are fixed when the dialog opens: what is behind it may change while a note is typed.
  const [open, setOpen] = useState<{ choice: Choice; runs: SeenRun[] }>();
  return (
    <>
      <ChoiceButtons
        spotCheck={spotCheck}
        onChoose={runs.length > 0 ? (choice) => setOpen({ choice, runs }) : undefined}
      />
      {open && <DecisionDialog {...rest} {...open} onClose={() => setOpen(undefined)} />}
    </>
  );
}
