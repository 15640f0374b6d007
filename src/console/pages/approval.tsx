import { EyeOff } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { ApprovalDecision, ApprovalDetail, Preview } from "../../approvals/schemas.js";
import { groupBy } from "../../lib/group.js";
import { type Action, apiUrl, send, useAction, useApi, useCan } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { runPath } from "../lib/location.js";
import { ChangeDiff } from "../run/change.js";
import { Field } from "../ui/form.js";
import { Card, Page } from "../ui/page.js";
import { Empty, Failure, Loaded, Notice } from "../ui/states.js";
import { Fields, LongText, When } from "../ui/values.js";
import { ApprovalBadge } from "./approvals.js";

const REFRESH_MS = 3000;
const ROWS_AT_FIRST = 20;

function Rows({ changes, hiddenColumns }: Preview): ReactNode {
  const [whole, setWhole] = useState(false);
  const kinds = [...groupBy(changes, ({ op, table }) => `${op} ${table}`)];
  // One delete among a hundred updates must not be left below the fold.
  const firsts = new Set(kinds.map(([, [first]]) => first));
  const shown = [...changes.entries()].filter(
    ([place, change]) => whole || place < ROWS_AT_FIRST || firsts.has(change),
  );
  return (
    <Card
      title="What would change"
      aside={kinds.map(([kind, own]) => `${kind}: ${plural(own.length, "row")}`).join(" · ")}
    >
      <div className="stack pad">
        {changes.length === 0 && <p className="muted">The dry run changed no row of a watched table.</p>}
        {hiddenColumns.length > 0 && (
          <Notice tone="warn">It also writes {hiddenColumns.join(", ")}, which redaction keeps from this page.</Notice>
        )}
        {shown.map(([place, change]) => (
          <ChangeDiff key={place} change={change} findings={[]} scope="production" />
        ))}
      </div>
      {shown.length < changes.length && (
        <button type="button" className="more" onClick={() => setWhole(true)}>
          Show all: {plural(changes.length - shown.length, "row")} left out
        </button>
      )}
    </Card>
  );
}

function Request({ preview }: { preview: Preview }): ReactNode {
  return (
    <>
      <Card title="Why it asks">
        <ul className="list history">
          {[...preview.reasons.entries()].map(([place, { rule, message }]) => (
            <li key={place}>
              <div dir="auto">
                <LongText text={message} />
              </div>
              <small>{rule === "tool" ? "The tool's own option" : `Rule ${rule}`}</small>
            </li>
          ))}
          {preview.args !== undefined && (
            <li>
              <h4>The agent's arguments</h4>
              <Fields value={preview.args} />
            </li>
          )}
        </ul>
      </Card>
      <Rows {...preview} />
    </>
  );
}

function DecisionForm({ approval, action }: { approval: ApprovalDetail; action: Action }): ReactNode {
  const [note, setNote] = useState("");
  const decide = (decision: ApprovalDecision["decision"]) => (): Promise<void> =>
    action.run(() => send("POST", apiUrl(`/approvals/${approval.id}/decision`), { decision, note }));
  if (!useCan().approve) return <Notice tone="info">Only someone with the role approver can decide this.</Notice>;
  return (
    <Card>
      <div className="form pad decision">
        <Field label="Note for the agent and the record">
          <textarea
            name="note"
            rows={2}
            maxLength={2000}
            value={note}
            onChange={(event) => setNote(event.target.value)}
          />
        </Field>
        <footer>
          <button type="button" disabled={action.busy} onClick={decide("declined")}>
            Decline
          </button>
          <button type="button" className="primary" disabled={action.busy} onClick={decide("approved")}>
            Approve this change
          </button>
        </footer>
      </div>
    </Card>
  );
}

function Ending({ state, decidedBy, endedAt, expiresAt, note }: ApprovalDetail): ReactNode {
  if (state === "expired") return <Notice tone="warn">Nobody decided in time, so this change was not made.</Notice>;
  return (
    <Notice tone="info">
      <p>
        <b>{decidedBy}</b> {state} this <When time={endedAt} />.{" "}
        {state === "approved" && (
          <>
            It lets the agent make this change once, until <When time={expiresAt} exact />.
          </>
        )}
      </p>
      {note && <q dir="auto">{note}</q>}
    </Notice>
  );
}

function Approval({ approval }: { approval: ApprovalDetail }): ReactNode {
  const { state, agent, tool, runId, askedAt, expiresAt, preview } = approval;
  const action = useAction();
  return (
    <Page
      title={`Approval of ${tool}`}
      heading={
        <>
          <bdi className="mono">{tool}</bdi> <ApprovalBadge state={state} />
        </>
      }
      lead={
        <>
          <bdi>{agent}</bdi> asked <When time={askedAt} />
          {runId !== null && (
            <>
              {" "}
              in run <a href={runPath(runId)}>{runId}</a>
            </>
          )}
          .{" "}
          {state === "pending" && (
            <>
              Nothing is committed yet. It expires <When time={expiresAt} exact />.
            </>
          )}
        </>
      }
    >
      {preview ? (
        <Request preview={preview} />
      ) : (
        <Card>
          <Empty icon={EyeOff} title="The rows have expired or were erased" />
        </Card>
      )}
      <Failure error={action.error} />
      {state === "pending" ? <DecisionForm approval={approval} action={action} /> : <Ending {...approval} />}
    </Page>
  );
}

export function ApprovalPage({ id }: { id: string }): ReactNode {
  const approval = useApi<ApprovalDetail>(apiUrl(`/approvals/${encodeURIComponent(id)}`), REFRESH_MS);
  return <Loaded source={approval}>{(data) => <Approval approval={data} />}</Loaded>;
}
