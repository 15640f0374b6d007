import type { ReactNode } from "react";
import type { AuditKind } from "../../audit/schemas.js";
import { useCan } from "../lib/api.js";
import { useQuery } from "../lib/location.js";
import { Field, Form, FormFailure, Submit } from "../ui/form.js";

export const FILTERS = ["q", "kind", "actor", "run", "from", "to"];
const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, null]));

const KINDS: AuditKind[] = [
  "verdict",
  "review",
  "approval",
  "verify",
  "merge",
  "silence",
  "rules",
  "check",
  "case",
  "token",
  "expiry",
  "erasure",
  "export",
];

/** The address has whole times in UTC, and the fields have them to the minute. */
const minuteOf = (time: string | undefined, ofDay: string): string | undefined => {
  const date = new Date(time?.includes("T") ? time : `${time}T${ofDay}Z`);
  return Number.isNaN(date.getTime()) ? undefined : date.toISOString().slice(0, 16);
};

export function AuditSearch(): ReactNode {
  const [query, setQuery] = useQuery();
  function search({ from, to, ...fields }: Record<string, string>): void {
    if (from && to && from > to) {
      const problem = "this is before the start";
      throw Object.assign(new Error(problem), { fields: { to: problem } });
    }
    setQuery({ ...NO_FILTERS, ...fields, from: from && `${from}:00Z`, to: to && `${to}:59.999Z` });
  }
  const text = (label: string, name: string, maxLength?: number): ReactNode => (
    <Field label={label}>
      <input name={name} type="search" autoComplete="off" maxLength={maxLength} defaultValue={query[name]} />
    </Field>
  );
  return (
    <search>
      <Form className="search-fields" onSubmit={search}>
        {useCan().review && text("Text in the payload", "q", 500)}
        <Field label="Kind">
          <select name="kind" defaultValue={query.kind} onChange={({ target }) => target.form?.requestSubmit()}>
            <option value="">Any kind</option>
            {KINDS.map((kind) => (
              <option key={kind}>{kind}</option>
            ))}
          </select>
        </Field>
        {text("By", "actor", 200)}
        {text("Run id", "run")}
        <Field label="From (UTC)">
          <input name="from" type="datetime-local" defaultValue={minuteOf(query.from, "00:00")} />
        </Field>
        <Field label="Through (UTC)">
          <input name="to" type="datetime-local" defaultValue={minuteOf(query.to, "23:59")} />
        </Field>
        <div className="cluster">
          <Submit primary={false}>Search</Submit>
          {FILTERS.some((name) => query[name]) && (
            <button type="button" className="link" onClick={() => setQuery(NO_FILTERS)}>
              Clear
            </button>
          )}
        </div>
        <FormFailure />
      </Form>
    </search>
  );
}
