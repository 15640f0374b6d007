import type { ReactNode } from "react";
import type { Overview } from "../../server/routes/overview.js";
import { count, percent, plural } from "../lib/format.js";
import { Card } from "../ui/page.js";
import { RunsLink } from "../ui/runs-link.js";

/** What the spot checks say of the runs that nothing flagged. */
export function Missed({ overview: { spotChecks, unflagged } }: { overview: Overview }): ReactNode {
  const { missed, reviewed, wrong, waiting, reviewsNeeded, days } = spotChecks;
  const drawn = { spotCheck: true, from: spotChecks.from };
  return (
    <Card
      title="Wrong runs that nothing flagged"
      aside={waiting > 0 && <a href="/runs?view=spot">{plural(waiting, "spot check")} to review</a>}
    >
      <div className="pad">
        {missed ? (
          <p>
            About <b>{percent(missed.share)}</b> of unflagged runs are wrong (95% interval: {percent(missed.low)} to{" "}
            {percent(missed.high)}). That is{" "}
            <b>
              {count(Math.floor(missed.low * unflagged))} to {count(Math.ceil(missed.high * unflagged))}
            </b>{" "}
            of the {plural(unflagged, "unflagged run")} in this time.
          </p>
        ) : (
          <p>
            Too few spot checks have been reviewed for an estimate: {count(reviewed)} of the {reviewsNeeded} that it
            needs.
          </p>
        )}
        <small>
          {reviewed > 0 ? (
            <>
              Reviewers found <RunsLink runs={wrong} filter={{ ...drawn, review: "wrong" }} /> of{" "}
              <RunsLink runs={reviewed} filter={{ ...drawn, review: "any" }} noun="spot check" /> wrong in the last{" "}
              {days} days.
            </>
          ) : (
            "A spot check is a run that nothing flagged, drawn at random for a review."
          )}
        </small>
      </div>
    </Card>
  );
}
