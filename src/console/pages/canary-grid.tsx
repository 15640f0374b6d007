import { Bird, CircleCheck } from "lucide-react";
import type { ReactNode } from "react";
import type { Grid, GridCell, GridRow } from "../../canary/history/schema.js";
import { apiUrl, usePages } from "../lib/api.js";
import { day } from "../lib/format.js";
import { type Query, runPath, useQuery, withQuery } from "../lib/location.js";
import { Badge } from "../ui/badges.js";
import { Segments } from "../ui/controls.js";
import { Card } from "../ui/page.js";
import { Empty, Paged } from "../ui/states.js";
import { CanaryStatus } from "./canary-status.js";

type Night = Grid["nights"][number];

const TASKS = Object.entries({ failing: "With a failure", all: "All tasks" });
/** With more nights than this, their dates stand upright. */
const ROOMY_NIGHTS = 14;

function Cell({ task, night, cell }: { task: string; night: Night; cell: GridCell | null }): ReactNode {
  if (!cell) return <span className="cell" title={night.status === "running" ? "Running" : "Not played"} />;
  const { total, passed, errors, runId, detail } = cell;
  const [tone, sign] = passed === total ? ["good", ""] : passed + errors === total ? ["warn", "!"] : ["bad", "×"];
  const text = `${task}, ${day(new Date(night.dueAt))}: ${passed} of ${total} passed. ${detail}`;
  const href = runId ? runPath(runId, night.scope) : withQuery(`/canary/${night.id}`, { task });
  return (
    <a className={`cell ${tone}`} href={href} title={text} aria-label={text} tabIndex={sign ? 0 : -1}>
      {sign}
    </a>
  );
}

/** No failed task is good news only of the nights that came to a green end. */
function NoFailure({ nights, domain }: { nights: Night[]; domain?: string }): ReactNode {
  const others = nights.filter(({ status }) => status !== "green");
  return (
    <Empty
      icon={others.length > 0 ? Bird : CircleCheck}
      title={`No task${domain ? ` of ${domain}` : ""} failed on these nights`}
    >
      {others.map((night) => (
        <p key={night.id}>
          <a href={`/canary/${night.id}`}>{day(new Date(night.dueAt))}</a> <CanaryStatus run={night} />
        </p>
      ))}
    </Empty>
  );
}

export function TaskGrid({ range }: { range: Query }): ReactNode {
  const [{ domain, tasks = "failing" }, setQuery] = useQuery();
  const failing = tasks === "failing";
  const pages = usePages<GridRow, Grid>(apiUrl("/canary/grid", { ...range, domain, failing }));
  const nights = pages.first?.nights ?? [];
  return (
    <Card
      title="Tasks by night"
      aside={<Segments label="Tasks" value={tasks} options={TASKS} onChange={(value) => setQuery({ tasks: value })} />}
    >
      <Paged
        pages={pages}
        empty={
          failing ? <NoFailure nights={nights} domain={domain} /> : <Empty icon={Bird} title="No task was played" />
        }
      >
        {(rows) => (
          <div className="scroll">
            <table className={nights.length > ROOMY_NIGHTS ? "table nights many" : "table nights"}>
              <thead>
                <tr>
                  <th scope="col">Task</th>
                  {nights.map(({ id, dueAt, status }) => (
                    <th key={id} scope="col">
                      <a href={`/canary/${id}`} title={`The night is ${status}`}>
                        {day(new Date(dueAt))}
                      </a>
                    </th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {rows.map(({ task, realDate, cells }) => (
                  <tr key={task}>
                    <th scope="row" className="mono">
                      {task} {realDate && <Badge>depends on the date</Badge>}
                    </th>
                    {nights.map((night, index) => (
                      <td key={night.id}>
                        <Cell task={task} night={night} cell={cells[index] ?? null} />
                      </td>
                    ))}
                  </tr>
                ))}
              </tbody>
            </table>
          </div>
        )}
      </Paged>
    </Card>
  );
}
