// What a reviewer does on a run's page: decide, take back, and go on.
import { ArrowLeft, ChevronDown, ChevronUp, type LucideIcon } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { RunDetail } from "../../runs/replies.js";
import { useCan } from "../lib/api.js";
import { useKeys } from "../lib/keys.js";
import { navigate } from "../lib/location.js";
import { CanaryCaseButton } from "../pages/canary-case.js";
import { useHold } from "../review/assignments.js";
import { ReviewButtons } from "../review/buttons.js";
import { TakeBackDialog } from "../review/dialogs.js";
import type { SeenRun } from "../review/saves.js";
import { justSteppedTo, originOf, useSteps } from "./stepping.js";

const isLatest = (run: RunDetail): boolean => run.revision === run.revisions.at(-1)?.revision;

export const isReviewable = (run: RunDetail): boolean =>
  isLatest(run) &&
  run.verdict !== "pending" &&
  (run.rules.length > 0 || run.verdict === "inconclusive" || run.spotCheck);

export const hasUndo = (run: RunDetail): boolean => run.scope === "production" && run.changes.length > 0;

function Move({
  label,
  hotkey,
  icon: Icon,
  go,
}: {
  label: string;
  hotkey: string;
  icon: LucideIcon;
  go?(): void;
}): ReactNode {
  useKeys({ [hotkey]: go });
  return (
    <button
      type="button"
      className="icon"
      aria-label={label}
      title={`${label} (${hotkey})`}
      disabled={!go}
      onClick={() => go?.()}
    >
      <Icon size={16} />
    </button>
  );
}

/** `seen` has the decision that stood when the person came. One that was made since is not replaced unasked. */
export function Actions({ run, seen }: { run: RunDetail; seen: SeenRun }): ReactNode {
  const { id, scope } = run;
  const canReview = useCan().review;
  const { path, list } = originOf(scope);
  const { previous, next } = useSteps(list, run, isLatest(run));
  const [takingBack, setTakingBack] = useState<SeenRun[]>();
  const refusal = useHold(scope, id, canReview && isReviewable(run) && !run.review);
  const [cameDecided] = useState(run.review !== null);
  useEffect(() => {
    if ((refusal || cameDecided) && list?.isQueue && justSteppedTo(id)) next?.({ replace: true });
  });
  return (
    <>
      {isReviewable(run) && (
        <ReviewButtons
          runs={[seen]}
          scope={scope}
          spotCheck={run.spotCheck}
          onDecide={(decision) => (decision === "confirmed" && hasUndo(run) ? undefined : next?.())}
        />
      )}
      {canReview && run.review && (
        <button type="button" onClick={() => setTakingBack([run])}>
          Take back
        </button>
      )}
      <CanaryCaseButton run={run} />
      {takingBack && <TakeBackDialog scope={scope} runs={takingBack} onClose={() => setTakingBack(undefined)} />}
      <span className="cluster tight">
        <Move label="Back to the list" hotkey="u" icon={ArrowLeft} go={() => navigate(path)} />
        {list && <Move label="Previous run" hotkey="k" icon={ChevronUp} go={previous} />}
        {list && <Move label="Next run" hotkey="j" icon={ChevronDown} go={next} />}
      </span>
    </>
  );
}
