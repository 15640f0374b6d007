import { Bell } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { SilenceView } from "../../alerts/schemas.js";
import { type Action, apiUrl, send, useAction, useCan, usePages } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useQuery } from "../lib/location.js";
import { Badge } from "../ui/badges.js";
import { Segments } from "../ui/controls.js";
import { Card, Page, Table } from "../ui/page.js";
import { Empty, Failure, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";
import { SilenceDialog } from "./silence-dialog.js";

export function EndSilence({ id, action }: { id: number; action: Action }): ReactNode {
  const end = (): Promise<void> => action.run(() => send("POST", apiUrl(`/silences/${id}/expire`)));
  return (
    useCan().review && (
      <button type="button" disabled={action.busy} onClick={end}>
        End now
      </button>
    )
  );
}

function Reach({ openIncidents, unmatched }: SilenceView): ReactNode {
  const mismatch = unmatched.agent ?? unmatched.rule;
  if (!mismatch) return plural(openIncidents, "open incident");
  return (
    <>
      <Badge tone="warn">Matches nothing</Badge> <small>{mismatch}</small>
    </>
  );
}

export function SilencesPage(): ReactNode {
  const [{ state = "active" }, setQuery] = useQuery();
  const pages = usePages<SilenceView>(apiUrl("/silences", { state }));
  const [adding, setAdding] = useState(false);
  const allowed = useCan().review;
  const action = useAction();
  const states = Object.entries({ active: "Active", expired: "Expired" });
  return (
    <Page
      title="Silences"
      lead="A silence holds back the pages of an agent or a rule, and always expires."
      actions={
        <>
          <Segments label="State" value={state} options={states} onChange={(value) => setQuery({ state: value })} />
          {allowed && (
            <button type="button" className="primary" onClick={() => setAdding(true)}>
              New silence
            </button>
          )}
        </>
      }
    >
      <Failure error={action.error} />
      <Card>
        <Paged pages={pages} empty={<Empty icon={Bell} title={`No ${state} silence`} />}>
          {(silences) => (
            <Table stacked headings={["Agent", "Rule", "Reason", "Covers", "By", ">Ends", "_Action"]}>
              {silences.map((silence) => (
                <tr key={silence.id}>
                  <td data-label="Agent" className="name">
                    {silence.agent ?? <span className="muted">any</span>}
                  </td>
                  <td data-label="Rule" className="name">
                    {silence.rule ?? <span className="muted">any</span>}
                  </td>
                  <td className="name wide">{silence.reason}</td>
                  <td data-label="Covers" className="name">
                    {silence.active ? <Reach {...silence} /> : "–"}
                  </td>
                  <td data-label="By">{silence.createdBy}</td>
                  <td data-label={silence.active ? "Ends" : "Ended"} className="number">
                    <When time={silence.expiresAt} exact />
                  </td>
                  <td className="number">{silence.active && <EndSilence id={silence.id} action={action} />}</td>
                </tr>
              ))}
            </Table>
          )}
        </Paged>
      </Card>
      {adding && <SilenceDialog onClose={() => setAdding(false)} />}
    </Page>
  );
}
