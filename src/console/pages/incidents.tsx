import { CircleCheck } from "lucide-react";
import type { ReactNode } from "react";
import type { IncidentView } from "../../alerts/schemas.js";
import { apiUrl, usePages } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useQuery } from "../lib/location.js";
import { Badge, SeverityBadge } from "../ui/badges.js";
import { Segments } from "../ui/controls.js";
import { Card, Page, Table } from "../ui/page.js";
import { Empty, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";

export function IncidentState({
  incident: { state, resolution, silencedUntil },
}: {
  incident: IncidentView;
}): ReactNode {
  if (state === "resolved") return <Badge tone="good">Resolved: {resolution}</Badge>;
  return <Badge tone={silencedUntil ? "warn" : "bad"}>{silencedUntil ? "Silenced" : "Open"}</Badge>;
}

export function IncidentsPage(): ReactNode {
  const [{ state = "open" }, setQuery] = useQuery();
  const pages = usePages<IncidentView>(apiUrl("/incidents", { state }));
  const states = Object.entries({ open: "Open", resolved: "Resolved" });
  return (
    <Page
      title="Incidents"
      lead="Failed runs of one agent and rule are one incident. It ends when each is reviewed, or a revision clears it."
      actions={
        <Segments label="State" value={state} options={states} onChange={(value) => setQuery({ state: value })} />
      }
    >
      <Card>
        <Paged pages={pages} empty={<Empty icon={CircleCheck} title={`No ${state} incident`} />}>
          {(incidents) => (
            <Table headings={["State", "Incident", "Severity", "Agent", ">Open runs", ">Opened", ">Last fail"]}>
              {incidents.map((incident) => (
                <tr key={incident.id}>
                  <td>
                    <IncidentState incident={incident} />
                  </td>
                  <td className="fill">
                    <a className="whole-row clip" href={`/incidents/${incident.id}`}>
                      {incident.rule}
                    </a>
                    <small className="clip">{incident.message ?? incident.example?.findings[0]?.message}</small>
                  </td>
                  <td>
                    <SeverityBadge severity={incident.severity} />
                  </td>
                  <td>
                    <span className="clip narrow">{incident.agent ?? "The monitor"}</span>
                  </td>
                  <td className="number">
                    {incident.kind === "runs" ? `${count(incident.openRunCount)} of ${count(incident.runCount)}` : "–"}
                  </td>
                  <td className="number">
                    <When time={incident.openedAt} />
                  </td>
                  <td className="number">
                    <When time={incident.lastFailedAt} />
                  </td>
                </tr>
              ))}
            </Table>
          )}
        </Paged>
      </Card>
    </Page>
  );
}
