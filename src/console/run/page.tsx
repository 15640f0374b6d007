import { ChevronDown, ChevronUp, EyeOff } from "lucide-react";
import type { ReactNode } from "react";
import type { RunDetail } from "../../runs/replies.js";
import { runUrl, useApi, useCan } from "../lib/api.js";
import { duration } from "../lib/format.js";
import { useKeys } from "../lib/keys.js";
import { navigate, runPath, trail, useQuery, withQuery } from "../lib/location.js";
import { Badge, FlagBadge, ReviewBadge, VerdictBadge } from "../ui/badges.js";
import { Card, Page } from "../ui/page.js";
import { ReviewButtons } from "../ui/review.js";
import { Empty, Loaded, Notice } from "../ui/states.js";
import { When } from "../ui/values.js";
import { Calls } from "./calls.js";
import { Claims } from "./claims.js";
import { RecordFlaws } from "./flaws.js";
import { RunRecord } from "./record.js";
import { Lookups, RulesOfRun, Undo } from "./sources.js";

const REFRESH_MS = 5000;

function Actions({ run }: { run: RunDetail }): ReactNode {
  const place = trail.ids.indexOf(run.id);
  const step = (by: number): (() => void) | undefined => {
    const id = place === -1 ? undefined : trail.ids[place + by];
    return id === undefined ? undefined : () => navigate(runPath(id, run.scope));
  };
  const [previous, next] = [step(-1), step(1)];
  const back = (): void => navigate(trail.path);
  useKeys({ j: next, k: previous, u: back });
  const current = run.revision === run.revisions.at(-1)?.revision;
  const reviewable =
    current && run.verdict !== "pending" && (run.rules.length > 0 || run.verdict === "inconclusive" || run.spotCheck);
  return (
    <>
      {reviewable && (
        <ReviewButtons
          target={{ name: run.id, runs: () => [run] }}
          scope={run.scope}
          spotCheck={run.spotCheck}
          onDone={next}
        />
      )}
      {place !== -1 && (
        <span className="cluster tight">
          <button
            type="button"
            className="icon"
            aria-label="Previous run"
            title="Previous run (k)"
            disabled={!previous}
            onClick={previous}
          >
            <ChevronUp size={16} />
          </button>
          <button
            type="button"
            className="icon"
            aria-label="Next run"
            title="Next run (j)"
            disabled={!next}
            onClick={next}
          >
            <ChevronDown size={16} />
          </button>
        </span>
      )}
    </>
  );
}

function Run({ run, askedFor }: { run: RunDetail; askedFor: string }): ReactNode {
  const latest = run.revisions.at(-1)?.revision ?? 0;
  const canUndo = useCan().review && run.review === "confirmed" && run.scope === "production" && run.changes.length > 0;
  return (
    <Page
      title={run.id}
      heading={
        <>
          <bdi className="mono">{run.id}</bdi>
          <VerdictBadge verdict={run.verdict} silent={run.silent} />
          <FlagBadge run={run} />
          <ReviewBadge decision={run.review} spotCheck={run.spotCheck} />
          {run.scope !== "production" && <Badge>{run.scope}</Badge>}
        </>
      }
      lead={
        <>
          <a href={withQuery("/runs", { view: "all", agent: run.agent, scope: run.scope })}>{run.agent}</a>
          {run.agentVersion && ` ${run.agentVersion}`}
          {run.schema && (
            <>
              {" "}
              · schema <bdi className="mono">{run.schema}</bdi>
            </>
          )}{" "}
          · <When time={run.startedAt} exact /> · took {duration(Date.parse(run.endedAt) - Date.parse(run.startedAt))}
        </>
      }
      actions={<Actions run={run} />}
    >
      {askedFor !== run.id && <Notice tone="info">Late spans showed that {askedFor} is part of this run.</Notice>}
      {run.revision < latest && (
        <Notice tone="warn">
          This is revision {run.revision} of {latest}. <a href={runPath(run.id, run.scope)}>Show the latest</a>
        </Notice>
      )}
      {run.spotCheck && !run.review && (
        <Notice tone="info">Nothing flagged this run. It was drawn at random: is it right or wrong?</Notice>
      )}
      {run.evidence !== "gone" && <Claims run={run} />}
      <div className="with-side">
        <div className="stack wide">
          {run.evidence === "gone" ? (
            <Card>
              <Empty icon={EyeOff} title="The evidence has expired or was erased">
                The verdict and its reviews stay on record.{" "}
                {run.rules.length > 0 && `It named ${run.rules.join(", ")}.`}
              </Empty>
            </Card>
          ) : (
            <Calls run={run} />
          )}
          {canUndo && <Undo run={run} />}
          {run.rulesVersion && run.findings.length > 0 && <RulesOfRun run={run} version={run.rulesVersion} />}
          {run.lookups.length > 0 && <Lookups lookups={run.lookups} />}
        </div>
        <RunRecord run={run} />
      </div>
    </Page>
  );
}

export function RunPage({ id }: { id: string }): ReactNode {
  const [{ scope, revision }] = useQuery();
  const run = useApi<RunDetail>(runUrl(id, "", { scope, revision }), REFRESH_MS);
  return (
    <>
      <RecordFlaws id={id} scope={scope} />
      <Loaded source={run}>{(data) => <Run run={data} askedFor={id} />}</Loaded>
    </>
  );
}
