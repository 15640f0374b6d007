import { BellOff } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { Delivery, IncidentRun, IncidentView } from "../../alerts/schemas.js";
import { apiUrl, getAll, useApi, useCan, usePages } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { runPath, trail } from "../lib/location.js";
import { FindingList } from "../run/findings.js";
import { Badge, SeverityBadge } from "../ui/badges.js";
import { Card, Page, Table } from "../ui/page.js";
import { ReviewButtons, type ReviewTarget } from "../ui/review.js";
import { Loaded, Notice, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";
import { IncidentState } from "./incidents.js";
import { SilenceDialog } from "./silences.js";

function Runs({ path }: { path: string }): ReactNode {
  const pages = usePages<IncidentRun>(apiUrl(`${path}/runs`));
  useEffect(() => {
    Object.assign(trail, { path, ids: pages.data?.map(({ id }) => id) ?? [] });
  });
  return (
    <Card title="Runs">
      <Paged pages={pages} empty={<p className="pad muted">None is on record.</p>}>
        {(runs) => (
          <Table headings={["Run", "State", ">Failed"]}>
            {runs.map(({ id, resolution, addedAt }) => (
              <tr key={`${id} ${addedAt}`}>
                <td className="fill">
                  <a className="whole-row clip mono" href={runPath(id)}>
                    {id}
                  </a>
                </td>
                <td>
                  <Badge tone={resolution ? "plain" : "bad"}>{resolution ?? "open"}</Badge>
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

function Deliveries({ path }: { path: string }): ReactNode {
  const pages = usePages<Delivery>(apiUrl(`${path}/deliveries`));
  return (
    <Card title="Alerts sent">
      <Paged pages={pages} empty={<p className="pad muted">None. No receiver is routed to it, or it is silenced.</p>}>
        {(deliveries) => (
          <ul className="list history">
            {deliveries.map(({ id, receiver, type, state, attempts, lastError, createdAt }) => (
              <li key={id}>
                <div className="cluster">
                  <b>{receiver}</b>
                  <Badge tone={({ pending: "warn", delivered: "good", failed: "bad" } as const)[state]}>{state}</Badge>
                  <small className="end">
                    <When time={createdAt} />
                  </small>
                </div>
                <small>
                  {type} · {plural(attempts, "attempt")} {state !== "delivered" && lastError && `· ${lastError}`}
                </small>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}

function Incident({ incident }: { incident: IncidentView }): ReactNode {
  const { id, kind, rule, agent, example, openRunCount, silencedUntil } = incident;
  const path = `/incidents/${id}`;
  const [silencing, setSilencing] = useState(false);
  const canSilence = useCan().review && incident.state === "open" && !silencedUntil;
  const target: ReviewTarget = {
    name: `${plural(openRunCount, "open run")} of incident ${id}`,
    // The list is newest first, so this leaves out runs that failed after the count was shown.
    runs: async () => (await getAll<IncidentRun>(`${path}/runs`, { state: "open", limit: 200 })).slice(-openRunCount),
  };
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
          {openRunCount > 0 && <ReviewButtons target={target} />}
        </>
      }
    >
      {silencedUntil && (
        <Notice tone="warn">
          Its pages are held back until <When time={silencedUntil} exact />. <a href="/silences">Silences</a>
        </Notice>
      )}
      <div className="with-side">
        <div className="stack wide">
          {incident.message && (
            <Card title="What is wrong" aside={incident.link && <a href={incident.link}>Open</a>}>
              <p className="pad">{incident.message}</p>
            </Card>
          )}
          {example && (
            <Card title="Its latest open run" aside={<a href={runPath(example.id)}>Open {example.id}</a>}>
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
