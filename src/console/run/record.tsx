// The side of the run page: who looked at the run, how its verdict came about, and what that does not cover.
import type { ReactNode } from "react";
import type { Incident } from "../../alerts/schemas.js";
import type { ApprovalSummary } from "../../approvals/schemas.js";
import type { RunDetail } from "../../runs/replies.js";
import { apiUrl, runUrl, useApi, useCan } from "../lib/api.js";
import { plural, sentence } from "../lib/format.js";
import { runPath, withQuery } from "../lib/location.js";
import { ApprovalList } from "../pages/approvals.js";
import { Badge, ReviewBadge, VerdictBadge } from "../ui/badges.js";
import { CopyButton, DownloadButton } from "../ui/controls.js";
import { Card } from "../ui/page.js";
import { When } from "../ui/values.js";

const MAX_TRACES = 5;

function History({ run }: { run: RunDetail }): ReactNode {
  const latest = run.revisions.at(-1)?.revision;
  const events = [
    ...run.verifySteps.map(({ at, verdict, findings }) => ({
      at,
      head: (
        <>
          Agent's check <VerdictBadge verdict={verdict} />
        </>
      ),
      text: findings[0]?.message,
    })),
    ...run.revisions.map(({ at, verdict, revision }) => ({
      at,
      head: (
        <>
          {revision === run.revision ? (
            `Revision ${revision}`
          ) : (
            <a href={runPath(run.id, run.scope, revision === latest ? undefined : revision)}>Revision {revision}</a>
          )}
          <VerdictBadge verdict={verdict} />
        </>
      ),
      text: undefined,
    })),
    ...run.reviews.map(({ at, reviewer, decision, note }) => ({
      at,
      head: (
        <>
          <b>{reviewer}</b> <ReviewBadge decision={decision} spotCheck={run.spotCheck} />
        </>
      ),
      text: note,
    })),
    ...run.reviews
      .flatMap(({ withdrawn }) => withdrawn ?? [])
      .map(({ at, by, note }) => ({
        at,
        head: (
          <>
            <b>{by}</b> <Badge>Taken back</Badge>
          </>
        ),
        text: note,
      })),
  ].sort((a, b) => a.at.localeCompare(b.at));
  return (
    <Card title="Revisions and reviews">
      {events.length === 0 && <p className="pad muted">Not judged yet.</p>}
      <ol className="list history">
        {[...events.entries()].reverse().map(([place, { at, head, text }]) => (
          <li key={place}>
            <div className="cluster">
              {head}
              <small className="end">
                <When time={at} />
              </small>
            </div>
            {text && <p dir="auto">{text}</p>}
          </li>
        ))}
      </ol>
    </Card>
  );
}

function Limits({ run }: { run: RunDetail }): ReactNode {
  const unchecked = new Set(run.uncheckedCalls);
  const tools = new Set(run.calls.filter(({ id }) => unchecked.has(id)).map(({ tool }) => tool));
  const lines = [
    ...(unchecked.size > 0 ? [`Nothing checked ${plural(unchecked.size, "call")}: ${[...tools].join(", ")}`] : []),
    ...run.brokenRules.map(({ rule, error }) => `Rule ${rule} broke: ${error}`),
    ...run.notes,
  ];
  if (lines.length === 0) return null;
  return (
    <Card title="Limits of this verdict">
      <ul className="list history">
        {[...new Set(lines)].map((line) => (
          <li key={line}>{sentence(line)}</li>
        ))}
      </ul>
    </Card>
  );
}

function Incidents({ run }: { run: RunDetail }): ReactNode {
  const url = run.scope === "production" ? apiUrl("/incidents", { run: run.id }) : null;
  const incidents = useApi<{ items: Incident[] }>(url).data?.items;
  if (!incidents?.length) return null;
  return (
    <Card title="Incidents">
      <ul className="list history">
        {incidents.map(({ id, rule, runCount, state }) => (
          <li key={id}>
            <div className="cluster">
              <a href={`/incidents/${id}`}>Incident {id}</a>
              <Badge tone={state === "open" ? "bad" : "plain"}>{state}</Badge>
              <small className="end">{plural(runCount, "run")}</small>
            </div>
            <small>{rule}</small>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Approvals({ run }: { run: RunDetail }): ReactNode {
  const asked =
    run.scope === "production" && (run.ending !== "signalled" || run.calls.some(({ gate }) => gate?.approval));
  const approvals = useApi<{ items: ApprovalSummary[] }>(asked ? apiUrl("/approvals", { run: run.id }) : null, 5000)
    .data?.items;
  if (!approvals?.length) return null;
  return (
    <Card title="Approvals">
      <ApprovalList approvals={approvals} />
    </Card>
  );
}

function Files({ run }: { run: RunDetail }): ReactNode {
  const { id, scope, revision, traceIds } = run;
  const audited = scope === "production" && revision > 0;
  const canExport = useCan().review && audited;
  const judged = run.evidence === "judged";
  return (
    <Card title="Evidence" aside={audited && <a href={withQuery("/audit", { run: id })}>Audit entries</a>}>
      <div className="stack pad">
        <div>
          <h4>{traceIds.length > MAX_TRACES ? `${MAX_TRACES} of ${traceIds.length} traces` : "Trace"}</h4>
          {traceIds.slice(0, MAX_TRACES).map((trace) => (
            <div key={trace} className="trace">
              <code>{trace}</code> <CopyButton text={trace} label="Copy the trace id" />
            </div>
          ))}
        </div>
        <div className="cluster">
          {judged && (
            <DownloadButton url={runUrl(id, "/evidence", { scope, revision })} name={`${id}.json`}>
              Evidence
            </DownloadButton>
          )}
          {canExport && (
            <DownloadButton url={apiUrl("/audit/export", { run: id })} name={`${id}.jsonl`}>
              Signed export
            </DownloadButton>
          )}
          {judged && run.review && (
            <DownloadButton url={runUrl(id, "/test-case", { scope })} name={`${id}.test.yaml`}>
              Rules test case
            </DownloadButton>
          )}
          {judged && canExport && (
            <a className="button" href={withQuery("/workbench", { run: id })}>
              Draft a rule
            </a>
          )}
        </div>
      </div>
    </Card>
  );
}

export function RunRecord({ run }: { run: RunDetail }): ReactNode {
  return (
    <div className="stack wide">
      <History run={run} />
      <Limits run={run} />
      <Approvals run={run} />
      <Incidents run={run} />
      <Files run={run} />
    </div>
  );
}
