import { type ReactNode, useState } from "react";
import type { ReviewsReply } from "../../reviews/review.js";
import type { Decision } from "../../runs/replies.js";
import { apiUrl, send, useCan } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useKeys } from "../lib/keys.js";
import { DECISION_NAMES, SPOT_CHECK_NAMES } from "./badges.js";
import { FormDialog } from "./controls.js";
import { toast } from "./toast.js";

const RUNS_PER_REQUEST = 500;

interface Choice {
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

interface RunToReview {
  id: string;
  revision?: number;
}

export interface ReviewTarget {
  /** Such as "3 runs". */
  name: string;
  runs(): RunToReview[] | Promise<RunToReview[]>;
}

async function record(
  runs: RunToReview[],
  scope: string | undefined,
  { decision, done }: Choice,
  note?: string,
): Promise<void> {
  const all: ReviewsReply = { reviewed: [], skipped: [] };
  for (let start = 0; start < runs.length; start += RUNS_PER_REQUEST) {
    const batch = runs
      .slice(start, start + RUNS_PER_REQUEST)
      .map(({ id, revision }) => ({ id, revision: revision || undefined }));
    const reply = await send<ReviewsReply>("POST", apiUrl("/reviews", { scope }), { runs: batch, decision, note });
    all.reviewed.push(...reply.reviewed);
    all.skipped.push(...reply.skipped);
  }
  const [first] = all.skipped;
  if (first && all.reviewed.length === 0) throw new Error(first.reason);
  const left = first ? ` Left out ${plural(all.skipped.length, "run")}, such as ${first.id}: ${first.reason}.` : "";
  toast(`${done}: ${plural(all.reviewed.length, "run")}.${left}`);
}

/** The three decisions, with their keys and the dialog for a note. Viewers see nothing. */
export function ReviewButtons({
  target,
  scope,
  spotCheck = false,
  onDone,
}: {
  target: ReviewTarget | undefined;
  scope?: string;
  spotCheck?: boolean;
  onDone?(): void;
}): ReactNode {
  // The target is fixed when the dialog opens: the list behind it may change while a note is typed.
  const [open, setOpen] = useState<{ choice: Choice; target: ReviewTarget }>();
  const allowed = useCan().review;
  const choices = choicesFor(spotCheck);
  useKeys(
    Object.fromEntries(choices.map((choice) => [choice.key, allowed && target && (() => setOpen({ choice, target }))])),
  );
  if (!allowed) return null;
  return (
    <>
      {choices.map((choice) => (
        <button
          key={choice.key}
          type="button"
          disabled={!target}
          aria-keyshortcuts={choice.key}
          onClick={() => target && setOpen({ choice, target })}
        >
          {choice.verb} <kbd aria-hidden>{choice.key}</kbd>
        </button>
      ))}
      {open && (
        <FormDialog
          title={`${open.choice.verb}: ${open.target.name}`}
          submit="Record review"
          onClose={() => setOpen(undefined)}
          onSubmit={async ({ note }) => {
            await record(await open.target.runs(), scope, open.choice, note);
            onDone?.();
          }}
        >
          <p>{open.choice.meaning}</p>
          <label>
            Note
            <textarea
              name="note"
              rows={3}
              maxLength={4000}
              placeholder="Optional. It goes into the audit trail with your name."
              onKeyDown={(event) => {
                if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
                event.preventDefault();
                event.currentTarget.form?.requestSubmit();
              }}
            />
          </label>
          <small>Enter records it. Shift+Enter starts a new line.</small>
        </FormDialog>
      )}
    </>
  );
}
