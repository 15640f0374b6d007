import type { ReactNode } from "react";
import type { Incident, IncidentOutcome, Resolution } from "../../alerts/schemas.js";
import { apiUrl, useApi } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { DECISION_NAMES } from "../ui/badges.js";
import { Card } from "../ui/page.js";
import { Loaded } from "../ui/states.js";
import { When } from "../ui/values.js";

const RESOLUTIONS: Record<Resolution, string> = {
  reviewed: "Reviewed",
  revised: "Cleared by a later verdict",
  erased: "Erased or expired",
  cleared: "No longer seen",
};

/** How a run left its incident, or how the last one did. */
export function outcomeText(
  { resolution, decision }: Pick<Incident, "resolution" | "decision">,
  reviewer?: string | null,
): string {
  const how = decision ? DECISION_NAMES[decision] : resolution ? RESOLUTIONS[resolution] : "Open";
  return reviewer ? `${how}, by ${reviewer}` : how;
}

export function Outcome({ incident }: { incident: Incident }): ReactNode {
  const outcomes = useApi<{ items: IncidentOutcome[] }>(apiUrl(`/incidents/${incident.id}/outcomes`), 30_000);
  return (
    <Card title="How it ended" aside={<When time={incident.resolvedAt} exact />}>
      <p className="pad">
        {incident.kind === "runs" && "Its last open run: "}
        <b>{outcomeText(incident, incident.resolvedBy)}</b>
      </p>
      <Loaded source={outcomes}>
        {({ items }) =>
          items.length > 0 && (
            <ul className="list history ruled" aria-label="Its runs today">
              {items.map((outcome) => {
                const undecided = outcome.resolution === "reviewed" && !outcome.decision;
                const text = undecided ? "Reviewed, and since opened again" : outcomeText(outcome, outcome.reviewer);
                return (
                  <li key={text} className="cluster">
                    {text} <span className="muted end">{plural(outcome.runs, "run")}</span>
                  </li>
                );
              })}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}
