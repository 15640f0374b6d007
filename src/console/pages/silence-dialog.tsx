import { type ReactElement, type ReactNode, useState } from "react";
import type { SilenceReach } from "../../alerts/schemas.js";
import { apiUrl, get, send, useApi } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { FormDialog } from "../ui/controls.js";
import { Field } from "../ui/form.js";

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
  const [names, setNames] = useState({ agent: agent ?? "", rule: rule ?? "" });
  const [doubted, setDoubted] = useState(false);
  const reachUrl = apiUrl("/silences/reach", { agent: names.agent.trim(), rule: names.rule.trim() });
  const reach = useApi<SilenceReach>(names.agent || names.rule ? reachUrl : null).data;

  async function submit({ anyway, ...silence }: Record<string, string>): Promise<void> {
    const { unmatched } = await get<SilenceReach>(reachUrl);
    if (!anyway && Object.keys(unmatched).length > 0) {
      setDoubted(true);
      throw Object.assign(new Error("nothing matches"), { fields: unmatched });
    }
    await send("POST", apiUrl("/silences"), silence);
  }

  const nameInput = (name: "agent" | "rule"): ReactElement<{ name: string }> => (
    <input
      name={name}
      value={names[name]}
      placeholder={`Any ${name}`}
      autoCapitalize="none"
      onChange={({ target }) => {
        setNames({ ...names, [name]: target.value });
        setDoubted(false);
      }}
    />
  );
  return (
    <FormDialog title="Silence pages" submit="Silence" onClose={onClose} onSubmit={submit}>
      <p>
        Runs are still judged and queued. Open alerts are acknowledged in PagerDuty and Opsgenie, and stop firing in
        Alertmanager. What is still open when the silence ends pages again.
      </p>
      <Field label="Reason">
        <input name="reason" required maxLength={2000} />
      </Field>
      <Field label="Agent">{nameInput("agent")}</Field>
      <Field
        label="Rule"
        hint={reach ? `It covers ${plural(reach.openIncidents, "open incident")}.` : "A name may end in *."}
      >
        {nameInput("rule")}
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
      {doubted && (
        <label className="include">
          <input type="checkbox" name="anyway" /> The name is right, and is still to come
        </label>
      )}
    </FormDialog>
  );
}
