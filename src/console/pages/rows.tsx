import { Rows3, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import type { RowEvent } from "../../server/routes/rows.js";
import { apiUrl, usePages } from "../lib/api.js";
import { navigate, runPath, useQuery, withQuery } from "../lib/location.js";
import { ChangeDiff } from "../run/change.js";
import { ReviewBadge, VerdictBadge } from "../ui/badges.js";
import { fieldsOf } from "../ui/controls.js";
import { Card, Page } from "../ui/page.js";
import { Empty, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";

/** `order_id=7, line=2` as JSON. A bare value is an `id`, and JSON stays as it is. */
function keyJson(text: string): string {
  if (text.startsWith("{")) return text;
  if (!text.includes("=")) return JSON.stringify({ id: text });
  const pairs = text.split(/,(?=[^,=]+=)/).map((pair) => pair.split(/=(.*)/s, 2).map((part) => part.trim()));
  return JSON.stringify(Object.fromEntries(pairs));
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
  const pages = usePages<RowEvent>(table && key ? apiUrl("/row-history", { table, key }) : null);
  return (
    <Page title="Row history" lead="Which runs changed a row, newest first. Other people's writes are not kept.">
      <form
        key={`${table} ${key}`}
        className="cluster inline-form"
        onSubmit={(event) => {
          event.preventDefault();
          const fields = fieldsOf(event.currentTarget);
          navigate(withQuery("/rows", { table: fields.table, key: keyJson(fields.key ?? "") }));
        }}
      >
        <label>
          Table <input name="table" className="mono" required defaultValue={table} placeholder="orders" />
        </label>
        <label>
          Primary key <input name="key" className="mono" size={36} required defaultValue={key} placeholder="id=7" />
        </label>
        <button type="submit" className="primary">
          Look up
        </button>
      </form>
      <Card>
        {table && key ? (
          <Paged
            pages={pages}
            empty={
              <Empty icon={SearchX} title="No run on record changed this row">
                Name every column of its key. Outside of schema public, write the table as <code>schema.table</code>.
              </Empty>
            }
          >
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
