import { CircleCheck } from "lucide-react";
import type { ReactNode } from "react";
import type { IncidentView } from "../../alerts/schemas.js";
import { apiUrl, usePages } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useQuery } from "../lib/location.js";
import { Badge, SeverityBadge } from "../ui/badges.js";
import { Filter, Segments } from "../ui/controls.js";
import { Card, Page, Table } from "../ui/page.js";
import { Empty, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";
import { outcomeText } from "./incident-outcome.js";

export function IncidentState({
  incident: { state, resolution, silencedUntil },
}: {
  incident: IncidentView;
}): ReactNode {
  if (state === "resolved") return <Badge tone="good">Resolved: {resolution}</Badge>;
  return <Badge tone={silencedUntil ? "warn" : "bad"}>{silencedUntil ? "Silenced" : "Open"}</Badge>;
}

function IncidentRow({ incident }: { incident: IncidentView }): ReactNode {
  const { id, kind, rule, agent, resolvedAt, runCount, openRunCount, undelivered } = incident;
  const runs = resolvedAt ? count(runCount) : `${count(openRunCount)} of ${count(runCount)}`;
  return (
    <tr>
      <td>
        <IncidentState incident={incident} />
      </td>
      <td className="fill wide">
        <a className="whole-row clip" href={`/incidents/${id}`}>
          {rule}
        </a>
        <small className="clip">
          {resolvedAt
            ? outcomeText(incident, incident.resolvedBy)
            : (incident.message ?? incident.example?.findings[0]?.message)}
        </small>
        {undelivered.map(({ receiver, error, givenUp }) => (
          <small key={receiver} className="clip">
            <Badge tone="bad">{givenUp ? "Not delivered" : "Not delivered yet"}</Badge> {receiver}: {error}
          </small>
        ))}
      </td>
      <td>
        <SeverityBadge severity={incident.severity} />
      </td>
      <td>
        <span className="clip narrow">{agent ?? "The monitor"}</span>
      </td>
      <td className="number" data-label={resolvedAt ? "Runs" : "Open runs"}>
        {kind === "runs" ? runs : "–"}
      </td>
      <td className="number" data-label="Opened">
        <When time={incident.openedAt} />
      </td>
      <td className="number" data-label={resolvedAt ? "Resolved" : "Last fail"}>
        <When time={resolvedAt ?? incident.lastFailedAt} />
      </td>
    </tr>
  );
}

export function IncidentsPage(): ReactNode {
  const [{ state = "open", undelivered = "" }, setQuery] = useQuery();
  const pages = usePages<IncidentView>(apiUrl("/incidents", { state, undelivered }));
  const [runs, last] = state === "open" ? [">Open runs", ">Last fail"] : [">Runs", ">Resolved"];
  const states = Object.entries({ open: "Open", resolved: "Resolved" });
  return (
    <Page
      title="Incidents"
      lead="Failed runs of one agent and rule are one incident. It ends when each is reviewed, or a revision clears it."
      actions={
        <>
          <Filter
            label="Delivery"
            value={undelivered}
            options={[["true", "Not delivered"]]}
            onChange={(value) => setQuery({ undelivered: value })}
          />
          <Segments label="State" value={state} options={states} onChange={(value) => setQuery({ state: value })} />
        </>
      }
    >
      <Card>
        <Paged
          pages={pages}
          empty={
            <Empty icon={CircleCheck} title={`No ${state} incident${undelivered && " has an undelivered alert"}`} />
          }
        >
          {(incidents) => (
            <Table stacked headings={["State", "Incident", "Severity", "Agent", runs, ">Opened", last]}>
              {incidents.map((incident) => (
                <IncidentRow key={incident.id} incident={incident} />
              ))}
            </Table>
          )}
        </Paged>
      </Card>
    </Page>
  );
}
