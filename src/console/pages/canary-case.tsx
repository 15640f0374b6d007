import { Bird } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { CanaryCase, CanaryCases } from "../../canary/cases/schema.js";
import type { RunDetail } from "../../runs/replies.js";
import { apiUrl, send, useAction, useApi, useCan } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { runPath } from "../lib/location.js";
import { Badge, ReviewBadge } from "../ui/badges.js";
import { FormDialog } from "../ui/controls.js";
import { Card, Table } from "../ui/page.js";
import { Empty, Failure, Loaded, Notice } from "../ui/states.js";
import { When } from "../ui/values.js";

const CASES = "/canary/cases";

function Agreement({ of: { decision, outcome } }: { of: CanaryCase }): ReactNode {
  if (!decision) return <Badge>Review taken back</Badge>;
  if (outcome === "agrees") return <Badge tone="good">Rules agree</Badge>;
  if (outcome === "disagrees") return <Badge tone="bad">Rules disagree</Badge>;
  return outcome ? <Badge tone="warn">Rows are lacking</Badge> : <Badge>Not checked yet</Badge>;
}

/** For the page of a run. Once the run is a case, it leads to the list of cases. */
export function CanaryCaseButton({ run }: { run: Pick<RunDetail, "id" | "scope" | "review" | "evidence"> }): ReactNode {
  const fits = run.scope === "production" && run.review !== null;
  const { data } = useApi<CanaryCases>(fits ? apiUrl(CASES, { run: run.id }) : null);
  const { busy, error, run: act } = useAction();
  const canAdd = useCan().review && run.evidence !== "gone";
  const existing = data?.items.find(({ runKept }) => runKept);
  if (!fits || !data) return null;
  if (existing) {
    return (
      <a href="/canary?kind=replay">
        {data.scheduled ? "In the nightly replay" : "A case, with no replay scheduled"} <Agreement of={existing} />
      </a>
    );
  }
  return (
    canAdd && (
      <>
        <button type="button" disabled={busy} onClick={() => act(() => send("POST", apiUrl(CASES), { run: run.id }))}>
          <Bird size={14} /> Add to nightly replay
        </button>
        <Failure error={error} />
      </>
    )
  );
}

function CaseRow({ one, onRemove }: { one: CanaryCase; onRemove?: () => void }): ReactNode {
  const { runId, runKept, agent, decision, problems, checkedAt } = one;
  return (
    <tr>
      <td className="mono nowrap">{one.name}</td>
      <td className="task">
        {runKept ? <a href={runPath(runId)}>{runId}</a> : `${runId} (expired)`} <small>{agent}</small>
      </td>
      <td className="nowrap">
        <ReviewBadge decision={decision} />
      </td>
      <td className="prose">
        <Agreement of={one} /> {checkedAt && <When time={checkedAt} />}
        {problems.map((problem) => (
          <p key={problem}>{sentence(problem)}</p>
        ))}
      </td>
      <td>
        {onRemove && (
          <button type="button" aria-label={`Remove ${one.name}`} onClick={onRemove}>
            Remove
          </button>
        )}
      </td>
    </tr>
  );
}

export function CanaryCaseList(): ReactNode {
  const source = useApi<CanaryCases>(apiUrl(CASES), 30_000);
  const { busy, error, run } = useAction();
  const [removing, setRemoving] = useState<CanaryCase>();
  const canChange = useCan().review;
  const check = () => run(() => send("POST", apiUrl(`${CASES}/check`)));
  return (
    <Card
      title="Cases from production"
      aside={
        canChange &&
        Boolean(source.data?.items.length) && (
          <button type="button" disabled={busy} onClick={check}>
            Check now
          </button>
        )
      }
    >
      <Failure error={error} />
      <Loaded source={source}>
        {({ items, scheduled }) =>
          items.length === 0 ? (
            <Empty icon={Bird} title="No case yet">
              Add a reviewed run from its page, and each night will hold the rules to that review.
            </Empty>
          ) : (
            <>
              {!scheduled && (
                <Notice tone="warn">
                  No night checks these cases. Set <code>canary.schedule</code> in the settings file.
                </Notice>
              )}
              <Table headings={["Case", "Run", "Review", "Latest check", "Action"]}>
                {items.map((one) => (
                  <CaseRow key={one.id} one={one} onRemove={canChange ? () => setRemoving(one) : undefined} />
                ))}
              </Table>
            </>
          )
        }
      </Loaded>
      {removing && (
        <FormDialog
          title={`Remove ${removing.name}`}
          submit="Remove the case"
          onSubmit={() => send("DELETE", apiUrl(`${CASES}/${removing.id}`)).then(() => setRemoving(undefined))}
          onClose={() => setRemoving(undefined)}
        >
          <p>
            {removing.runKept
              ? "It can be added again for as long as its run is kept."
              : "Its run has expired, so it cannot be added again."}
          </p>
        </FormDialog>
      )}
    </Card>
  );
}
