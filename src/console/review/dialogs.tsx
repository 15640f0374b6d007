// The dialogs in which a decision is made or taken back.
import type { ReactNode } from "react";
import { flushSync } from "react-dom";
import { plural } from "../lib/format.js";
import { FormDialog } from "../ui/controls.js";
import { Field } from "../ui/form.js";
import { type SeenRun, save } from "./saves.js";

export const nameOf = (runs: SeenRun[]): string => (runs.length === 1 && runs[0]?.id) || plural(runs.length, "run");

interface NoteDialogProps {
  title: string;
  submit: string;
  /** Why it cannot be sent as it is. */
  objection?: string;
  onSubmit(note: string | undefined): void;
  onClose(): void;
  children: ReactNode;
}

/** It closes before the next key is read, so that a quick second decision is not typed into the first one's note. */
export function NoteDialog({ title, submit, objection, onSubmit, onClose, children }: NoteDialogProps): ReactNode {
  return (
    <FormDialog
      title={title}
      submit={submit}
      onClose={onClose}
      onSubmit={async ({ note }) => {
        if (objection) throw new Error(objection);
        flushSync(onClose);
        onSubmit(note);
      }}
    >
      {children}
      <Field label="Note" hint="Enter records it. Shift+Enter starts a new line.">
        <textarea
          name="note"
          rows={3}
          maxLength={4000}
          placeholder="Optional. It goes into the audit trail with your name."
          // React's own `autoFocus` comes before the dialog is open.
          ref={(field) => field?.setAttribute("autofocus", "")}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
            event.preventDefault();
            event.currentTarget.form?.requestSubmit();
          }}
        />
      </Field>
    </FormDialog>
  );
}

export function TakeBackDialog({
  scope,
  runs,
  onClose,
}: {
  scope: string;
  runs: SeenRun[];
  onClose(): void;
}): ReactNode {
  return (
    <NoteDialog
      title={`Take back: ${nameOf(runs)}`}
      submit="Take back"
      onClose={onClose}
      onSubmit={(note) => void save({ scope, runs, decision: null, name: "Taken back", note })}
    >
      <p>
        The decision stays on record, and no longer counts. The run returns to the queue and to its incidents. Where an
        incident was resolved, a new one opens and pages.
      </p>
    </NoteDialog>
  );
}
