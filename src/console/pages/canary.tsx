import { Bird, CircleCheck } from "lucide-react";
import type { ReactNode } from "react";
import type { CanaryRun, Grid, GridCell, GridRow, TrendPoint } from "../../canary/history/schema.js";
import { apiUrl, useApi, usePages } from "../lib/api.js";
import { day, percent, sentence } from "../lib/format.js";
import { runPath, useQuery, withQuery } from "../lib/location.js";
import { Badge } from "../ui/badges.js";
import { type Bar, BarChart } from "../ui/chart.js";
import { asOptions, Filter, Segments } from "../ui/controls.js";
import { Card, Page } from "../ui/page.js";
import { Empty, Loaded, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";

const KINDS = Object.entries({ replay: "Replay", live: "Live" });

export function CanaryStatus({ run: { status, stage } }: { run: Pick<CanaryRun, "status" | "stage"> }): ReactNode {
  if (status === "red") return <Badge tone="bad">Red{stage && `: ${stage}`}</Badge>;
  return status === "green" ? <Badge tone="good">Green</Badge> : <Badge tone="info">Running</Badge>;
}

function barOf({ id, dueAt, status, passRate, domains }: TrendPoint, domain: string | undefined): Bar {
  const share = domain ? (domains[domain] ?? null) : passRate;
  const label = day(new Date(dueAt));
  const details = [`${label}: ${status}`, share === null ? "Nothing was scored" : `${percent(share)} passed`];
  return { id, label, share, tone: status === "red" ? "bad" : "good", details, href: `/canary/${id}` };
}

function Cell({
  task,
  night,
  cell,
}: {
  task: string;
  night: Grid["nights"][number];
  cell: GridCell | null;
}): ReactNode {
  if (!cell) return <span className="cell" title="Not played" />;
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

function TaskGrid({ kind }: { kind: string }): ReactNode {
  const [{ domain, tasks = "failing" }, setQuery] = useQuery();
  const pages = usePages<GridRow, Grid>(apiUrl("/canary/grid", { kind, domain, failing: tasks === "failing" }));
  const nights = pages.first?.nights ?? [];
  const options = Object.entries({ failing: "With a failure", all: "All tasks" });
  return (
    <Card
      title="Tasks by night"
      aside={
        <Segments label="Tasks" value={tasks} options={options} onChange={(value) => setQuery({ tasks: value })} />
      }
    >
      <Paged
        pages={pages}
        empty={
          <Empty
            icon={CircleCheck}
            title={tasks === "failing" ? "No task failed on these nights" : "No task was played"}
          />
        }
      >
        {(rows) => (
          <div className="scroll">
            <table className="table nights">
              <thead>
                <tr>
                  <th scope="col">Task</th>
                  {nights.map(({ id, dueAt }) => (
                    <th key={id} scope="col">
                      <a href={`/canary/${id}`}>{day(new Date(dueAt))}</a>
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

function History({ kind, latest }: { kind: string; latest: CanaryRun }): ReactNode {
  const [{ domain }, setQuery] = useQuery();
  const trend = useApi<{ items: TrendPoint[] }>(apiUrl("/canary/trend", { kind, limit: 60 }), 30_000);
  const domains = [...new Set(trend.data?.items.flatMap((point) => Object.keys(point.domains)))].sort();
  return (
    <>
      <div className="card pad cluster">
        <CanaryStatus run={latest} />
        {latest.message && sentence(latest.message)}
        <a className="end" href={`/canary/${latest.id}`}>
          Latest run, <When time={latest.startedAt} />
        </a>
      </div>
      <Card
        title="Pass rate"
        aside={
          <Filter
            label="domain"
            value={domain ?? ""}
            options={asOptions(domains)}
            onChange={(value) => setQuery({ domain: value })}
          />
        }
      >
        <Loaded source={trend}>
          {({ items }) => <BarChart full bars={items.toReversed().map((point) => barOf(point, domain))} />}
        </Loaded>
      </Card>
      <TaskGrid kind={kind} />
    </>
  );
}

export function CanaryPage(): ReactNode {
  const [query, setQuery] = useQuery();
  const runs = useApi<{ items: CanaryRun[] }>(apiUrl("/canary/runs", { kind: query.kind, limit: 1 }), 10_000);
  const kind = query.kind ?? runs.data?.items[0]?.kind ?? "replay";
  return (
    <Page
      title="Canary"
      lead={
        kind === "live"
          ? "A live run plays a suite of tasks to your agent."
          : "A replay tests the monitor: right runs must pass, and seeded faults must be caught."
      }
      actions={<Segments label="Kind" value={kind} options={KINDS} onChange={(value) => setQuery({ kind: value })} />}
    >
      <Loaded source={runs}>
        {({ items: [latest] }) =>
          latest ? (
            <History kind={kind} latest={latest} />
          ) : (
            <Card>
              <Empty icon={Bird} title={`No ${kind} run yet`}>
                Schedule one under <code>canary</code> in the settings file.
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
