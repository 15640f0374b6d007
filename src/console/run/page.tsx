import { EyeOff } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import type { RunDetail, RunSummary } from "../../runs/replies.js";
import { runUrl, useApi, useCan } from "../lib/api.js";
import { duration } from "../lib/format.js";
import { runPath, useQuery, withQuery } from "../lib/location.js";
import { take } from "../review/assignments.js";
import { useMyName } from "../review/buttons.js";
import { Badge, FlagBadge, ReviewBadge, VerdictBadge } from "../ui/badges.js";
import { Card, Page } from "../ui/page.js";
import { Empty, Loaded, Notice } from "../ui/states.js";
import { When } from "../ui/values.js";
import { Actions, hasUndo, isReviewable } from "./actions.js";
import { Calls } from "./calls.js";
import { Claims } from "./claims.js";
import { RecordFlaws } from "./flaws.js";
import { RunRecord } from "./record.js";
import { Lookups, RulesOfRun, Undo } from "./sources.js";

const REFRESH_MS = 5000;

function Assignee({ run: { id, scope, assignee, review } }: { run: RunDetail }): ReactNode {
  const me = useMyName() ?? "";
  const canReview = useCan().review;
  if (!assignee || assignee === me || review) return null;
  return (
    <Notice tone="warn">
      {assignee} is working on this run.{" "}
      {canReview && (
        <button type="button" className="link" onClick={() => take(scope, [id], me, true)}>
          Take it over
        </button>
      )}
    </Notice>
  );
}

/** A revision that can be decided stays on the screen until the person asks for the newer one. */
function Run({ now, askedFor, isFresh }: { now: RunDetail; askedFor: string; isFresh: boolean }): ReactNode {
  const [kept, keep] = useState<RunDetail>();
  if (!kept && isFresh && isReviewable(now)) keep(now);
  const isRevised = kept && (kept.id !== now.id || kept.revision !== now.revision) && now.evidence !== "gone";
  const run = isRevised ? kept : now;
  const { review, reviewId } = now.review ? (kept ?? now) : now;
  const undo = useRef<HTMLDivElement>(null);
  const latest = run.revisions.at(-1)?.revision ?? 0;
  const canUndo = useCan().review && run.review === "confirmed" && hasUndo(run);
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
      actions={
        <Actions run={run} seen={{ id: run.id, revision: run.revision, assignee: now.assignee, review, reviewId }} />
      }
    >
      {isRevised && (
        <Notice tone="warn">
          This run was revised while you looked at it. A decision on what is shown here will be refused.{" "}
          <button type="button" className="link" onClick={() => keep(undefined)}>
            Show revision {now.revision}
          </button>
        </Notice>
      )}
      <Assignee run={now} />
      {canUndo && (
        <Notice tone="info">
          It is confirmed, and still to be put right.{" "}
          <button type="button" className="link" onClick={() => undo.current?.scrollIntoView()}>
            Go to the SQL that undoes it
          </button>
        </Notice>
      )}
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
          {canUndo && (
            <div ref={undo}>
              <Undo run={run} />
            </div>
          )}
          {run.rulesVersion && run.findings.length > 0 && <RulesOfRun run={run} version={run.rulesVersion} />}
          {run.lookups.length > 0 && <Lookups lookups={run.lookups} />}
        </div>
        <RunRecord run={run} />
      </div>
    </Page>
  );
}

export function RunPage({ id }: { id: string }): ReactNode {
  const [{ scope = "production", revision }] = useQuery();
  // A run may hold many megabytes, so it is read again only once its summary has changed.
  const summary = useApi<RunSummary>(runUrl(id, "/summary", { scope }), REFRESH_MS);
  const isOpen = summary.data?.verdict === "pending";
  const { data, error, isValidating, mutate } = useApi<RunDetail>(
    runUrl(id, "", { scope, revision }),
    isOpen ? REFRESH_MS : 0,
  );
  const stampOf = (run: RunSummary, latest = run.revision): string =>
    JSON.stringify([run.id, latest, run.reviewId, run.assignee, run.headline]);
  const news = summary.data && stampOf(summary.data);
  const isOutdated = data && news && news !== stampOf(data, data.revisions.at(-1)?.revision);
  useEffect(() => void (isOutdated && news && mutate()), [isOutdated, news, mutate]);
  return (
    <>
      <RecordFlaws id={id} scope={scope} />
      <Loaded source={{ data, error: error ?? (data && summary.error), mutate }}>
        {(now) => <Run key={`${scope} ${revision}`} now={now} askedFor={id} isFresh={!isValidating} />}
      </Loaded>
    </>
  );
}
