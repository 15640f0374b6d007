import { BellOff } from "lucide-react";
import { type ReactNode, useState } from "react";
import { covers } from "../../alerts/routing.js";
import type { IncidentRun, IncidentView, Silence } from "../../alerts/schemas.js";
import { apiUrl, useAction, useApi, useCan, usePages } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { runPath } from "../lib/location.js";
import { IncidentReview } from "../review/incident.js";
import { FindingList } from "../run/findings.js";
import { Badge, SeverityBadge } from "../ui/badges.js";
import { Card, Page, Table } from "../ui/page.js";
import { Failure, Loaded, Notice, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";
import { Deliveries, Undelivered } from "./incident-deliveries.js";
import { Outcome, outcomeText } from "./incident-outcome.js";
import { IncidentState } from "./incidents.js";
import { SilenceDialog } from "./silence-dialog.js";
import { EndSilence } from "./silences.js";

function Runs({ path }: { path: string }): ReactNode {
  const pages = usePages<IncidentRun>(apiUrl(`${path}/runs`));
  return (
    <Card title="Runs">
      <Paged pages={pages} empty={<p className="pad muted">None is on record.</p>}>
        {(runs) => (
          <Table headings={["Run", "State", ">Failed"]}>
            {runs.map(({ id, resolution, decision, addedAt }) => (
              <tr key={`${id} ${addedAt}`}>
                <td className="fill">
                  <a className="whole-row clip mono" href={runPath(id)}>
                    {id}
                  </a>
                </td>
                <td>
                  <Badge tone={resolution ? "plain" : "bad"}>{outcomeText({ resolution, decision })}</Badge>
                </td>
                <td className="number">
                  <When time={addedAt} />
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Paged>
    </Card>
  );
}

function Silenced({ incident }: { incident: IncidentView }): ReactNode {
  const silences = usePages<Silence>(apiUrl("/silences", { state: "active", limit: 1000 })).data ?? [];
  const action = useAction();
  return (
    <Notice tone="warn">
      Its pages are held back until <When time={incident.silencedUntil} exact />.
      <ul className="stack">
        {silences
          .filter((silence) => covers(silence, incident))
          .map(({ id, createdBy, reason, agent, rule }) => (
            <li key={id} className="cluster">
              <span>
                <b>{createdBy}</b> silenced {rule ?? "every rule"} for {agent ?? "every agent"}:{" "}
                <q dir="auto">{reason}</q>
              </span>
              <EndSilence id={id} action={action} />
            </li>
          ))}
      </ul>
      <Failure error={action.error} />
    </Notice>
  );
}

function Incident({ incident }: { incident: IncidentView }): ReactNode {
  const { id, kind, rule, agent, example, openRunCount, silencedUntil } = incident;
  const path = `/incidents/${id}`;
  const [silencing, setSilencing] = useState(false);
  const canSilence = useCan().review && incident.state === "open" && !silencedUntil;
  return (
    <Page
      title={`Incident ${id}`}
      heading={
        <>
          {rule} <IncidentState incident={incident} /> <SeverityBadge severity={incident.severity} />
        </>
      }
      lead={
        <>
          Incident {id} · {agent ?? "the monitor"} · opened <When time={incident.openedAt} exact />
          {kind === "runs" && ` · ${openRunCount} of ${plural(incident.runCount, "run")} open`}
        </>
      }
      actions={
        <>
          {canSilence && (
            <button type="button" onClick={() => setSilencing(true)}>
              <BellOff size={14} /> Silence
            </button>
          )}
          <IncidentReview incident={incident} />
        </>
      }
    >
      {silencedUntil && <Silenced incident={incident} />}
      <Undelivered incident={incident} />
      <div className="with-side">
        <div className="stack wide">
          {incident.state === "resolved" && <Outcome incident={incident} />}
          {incident.message && (
            <Card
              title={incident.state === "open" ? "What is wrong" : "What was wrong"}
              aside={incident.link && <a href={incident.link}>Open</a>}
            >
              <p className="pad">{incident.message}</p>
            </Card>
          )}
          {example && (
            <Card title="Its latest open run" aside={<a href={runPath(example.id)}>Open the run</a>}>
              <FindingList findings={example.findings} scope="production" />
            </Card>
          )}
          {kind === "runs" && <Runs path={path} />}
        </div>
        <Deliveries path={path} />
      </div>
      {silencing && <SilenceDialog agent={agent} rule={rule} onClose={() => setSilencing(false)} />}
    </Page>
  );
}

export function IncidentPage({ id }: { id: string }): ReactNode {
  const incident = useApi<IncidentView>(apiUrl(`/incidents/${encodeURIComponent(id)}`), 5000);
  return <Loaded source={incident}>{(data) => <Incident incident={data} />}</Loaded>;
}
