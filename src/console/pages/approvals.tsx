import { Stamp } from "lucide-react";
import type { ReactNode } from "react";
import type { ApprovalState, ApprovalSummary } from "../../approvals/schemas.js";
import { apiUrl, usePages } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useQuery } from "../lib/location.js";
import { Badge, type Tone } from "../ui/badges.js";
import { Segments } from "../ui/controls.js";
import { Card, Page } from "../ui/page.js";
import { Empty, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";

const STATES: Record<ApprovalState, [Tone, string]> = {
  pending: ["warn", "Waiting"],
  approved: ["good", "Approved"],
  declined: ["bad", "Declined"],
  expired: ["plain", "Expired"],
};

export function ApprovalBadge({ state }: { state: ApprovalState }): ReactNode {
  const [tone, label] = STATES[state];
  return <Badge tone={tone}>{label}</Badge>;
}

/** A list and not a table, so that it fits a phone and the side of a run's page. */
export function ApprovalList({ approvals }: { approvals: ApprovalSummary[] }): ReactNode {
  return (
    <ul className="list history">
      {approvals.map(({ id, state, agent, tool, rules, rowCount, askedAt, decidedBy }) => (
        <li key={id}>
          <div className="cluster">
            <a className="mono" href={`/approvals/${id}`}>
              {tool}
            </a>
            <ApprovalBadge state={state} />
            <small className="end">
              <When time={askedAt} />
            </small>
          </div>
          <small>
            {[agent, plural(rowCount, "row"), ...rules.filter((rule) => rule !== "tool")].join(" · ")}
            {decidedBy && ` · decided by ${decidedBy}`}
          </small>
        </li>
      ))}
    </ul>
  );
}

export function ApprovalsPage(): ReactNode {
  const [{ state = "pending" }, setQuery] = useQuery();
  const pages = usePages<ApprovalSummary>(apiUrl("/approvals", { state: state === "all" ? null : state }));
  const states = Object.entries({ pending: "Waiting", approved: "Approved", declined: "Declined", all: "All" });
  return (
    <Page
      title="Approvals"
      lead="Each of these calls was tried and rolled back. It commits only if a person approves its change."
      actions={<Segments label="State" value={state} options={states} onChange={(to) => setQuery({ state: to })} />}
    >
      <Card>
        <Paged
          pages={pages}
          empty={<Empty icon={Stamp} title={state === "pending" ? "No call waits for approval" : "None so far"} />}
        >
          {(approvals) => <ApprovalList approvals={approvals} />}
        </Paged>
      </Card>
    </Page>
  );
}
