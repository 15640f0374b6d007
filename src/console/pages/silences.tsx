import { Bell } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Silence } from "../../alerts/schemas.js";
import { apiUrl, send, useAction, useCan, usePages } from "../lib/api.js";
import { useQuery } from "../lib/location.js";
import { FormDialog, Segments } from "../ui/controls.js";
import { Field } from "../ui/form.js";
import { Card, Page, Table } from "../ui/page.js";
import { Empty, Failure, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";

const DURATIONS = Object.entries({ "1h": "1 hour", "4h": "4 hours", "1d": "1 day", "7d": "7 days", "30d": "30 days" });

export function SilenceDialog({
  agent,
  rule,
  onClose,
}: {
  agent?: string | null;
  rule?: string;
  onClose(): void;
}): ReactNode {
  return (
    <FormDialog
      title="Silence pages"
      submit="Silence"
      onClose={onClose}
      onSubmit={(fields) => send("POST", apiUrl("/silences"), fields)}
    >
      <p>Runs are still judged and queued. Only the alerts are held back.</p>
      <Field label="Reason">
        <input name="reason" required maxLength={2000} />
      </Field>
      <Field label="Agent">
        <input name="agent" defaultValue={agent ?? ""} placeholder="Any agent" />
      </Field>
      <Field label="Rule">
        <input name="rule" defaultValue={rule} placeholder="Any rule" />
      </Field>
      <Field label="For">
        <select name="duration">
          {DURATIONS.map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      </Field>
    </FormDialog>
  );
}

export function SilencesPage(): ReactNode {
  const [{ state = "active" }, setQuery] = useQuery();
  const pages = usePages<Silence>(apiUrl("/silences", { state }));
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
            <Table headings={["Agent", "Rule", "Reason", "By", ">Ends", "_Action"]}>
              {silences.map(({ id, agent, rule, reason, createdBy, expiresAt, active }) => (
                <tr key={id}>
                  <td>{agent ?? <span className="muted">any</span>}</td>
                  <td>{rule ?? <span className="muted">any</span>}</td>
                  <td className="prose">{reason}</td>
                  <td>{createdBy}</td>
                  <td className="number">
                    <When time={expiresAt} />
                  </td>
                  <td className="number">
                    {allowed && active && (
                      <button
                        type="button"
                        onClick={() => action.run(() => send("POST", apiUrl(`/silences/${id}/expire`)))}
                      >
                        End now
                      </button>
                    )}
                  </td>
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
