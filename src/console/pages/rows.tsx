import { CircleHelp, Rows3, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import type { RowEvent, RowFound } from "../../server/routes/rows.js";
import { apiUrl, usePages } from "../lib/api.js";
import { keyText } from "../lib/format.js";
import { navigate, runPath, useQuery, withQuery } from "../lib/location.js";
import { ChangeDiff } from "../run/change.js";
import { ReviewBadge, VerdictBadge } from "../ui/badges.js";
import { Field, Form, Submit } from "../ui/form.js";
import { Card, Page } from "../ui/page.js";
import { Empty, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";

const unquoted = (text: string): string => text.trim().replace(/^(["'])(.*)\1$/s, "$2");

/** `order_id=7, line=2` as JSON. A bare value is the whole key, and JSON stays as it is. */
function keyJson(text: string): string {
  if (text.startsWith("{")) return text;
  if (!/^[^='"]+=[^=]|^"[^"]+"\s*=/.test(text)) return JSON.stringify({ id: unquoted(text) });
  const pairs = text.split(/,(?=[^,=]+=)/).map((pair) => pair.split(/=(.*)/s, 2).map(unquoted));
  return JSON.stringify(Object.fromEntries(pairs));
}

function NoHistory({ found: { table, key, problem } }: { found: RowFound }): ReactNode {
  if (problem) {
    return (
      <Empty icon={CircleHelp} title="This row's history is not known">
        {problem}
      </Empty>
    );
  }
  return (
    <Empty icon={SearchX} title="No run on record changed this row">
      <code>{`${table} ${keyText(key)}`}</code> may have been changed by other people, or by runs that have expired.
    </Empty>
  );
}

function Event({ run, tool, change, findings }: RowEvent): ReactNode {
  return (
    <li className="stack pad">
      <div className="cluster">
        <a className="mono" href={runPath(run.id)}>
          {run.id}
        </a>
        <VerdictBadge verdict={run.verdict} silent={run.silent} />
        <ReviewBadge decision={run.review} />
        <span className="muted">
          {run.agent}{" "}
          {tool && (
            <>
              called <code>{tool}</code>
            </>
          )}
        </span>
        <small className="end">
          <When time={change.committedAtMs} exact />
        </small>
      </div>
      <ChangeDiff change={change} findings={findings} scope={run.scope} />
    </li>
  );
}

export function RowsPage(): ReactNode {
  const [{ table, key }] = useQuery();
  const pages = usePages<RowEvent, RowFound>(
    table && key ? apiUrl("/row-history", { table, key: keyJson(key) }) : null,
  );
  return (
    <Page title="Row history" lead="Which runs changed a row, newest first. Other people's writes are not kept.">
      <Form
        key={`${table} ${key}`}
        className="cluster inline-form"
        onSubmit={(fields) => navigate(withQuery("/rows", fields))}
      >
        <Field label="Table">
          <input name="table" className="mono" required defaultValue={table} placeholder="orders" />
        </Field>
        <Field label="Primary key">
          <input name="key" className="mono" size={36} required defaultValue={key} placeholder="id=7" />
        </Field>
        <Submit>Look up</Submit>
      </Form>
      <Card>
        {table && key ? (
          <Paged pages={pages} empty={pages.first && <NoHistory found={pages.first} />}>
            {(events) => (
              <ol className="list">
                {events.map((event) => (
                  <Event key={`${event.change.source} ${event.change.position}`} {...event} />
                ))}
              </ol>
            )}
          </Paged>
        ) : (
          <Empty icon={Rows3} title="Name a row">
            Give its table and key, or follow any row's name on a run's page.
          </Empty>
        )}
      </Card>
    </Page>
  );
}
