import { CircleAlert, Hourglass, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import type { CanaryResult, CanaryRun } from "../../canary/history/schema.js";
import { apiUrl, useApi, usePages } from "../lib/api.js";
import { count, percent, sentence } from "../lib/format.js";
import { runPath, useQuery, withQuery } from "../lib/location.js";
import { Badge } from "../ui/badges.js";
import { Segments } from "../ui/controls.js";
import { Card, Page, Stat, Table } from "../ui/page.js";
import { Empty, Loaded, Notice, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";
import { CanaryStatus } from "./canary-status.js";

const OUTCOMES = Object.entries({ fail: "Failed", error: "System errors", all: "All" });

/** Opens on what went wrong, if anything did. */
function firstOutcome({ status, summary }: CanaryRun, domain: string | undefined): string {
  const { total = 0, passed = 0, errors = 0 } = (domain ? summary?.domains[domain] : summary) ?? {};
  if (status === "green" || passed === total) return "all";
  return passed + errors < total ? "fail" : "error";
}

function NoResults({ run: { status, summary } }: { run: CanaryRun }): ReactNode {
  if (status === "running") {
    return (
      <Empty icon={Hourglass} title="This run has not finished">
        Its results come when it ends.
      </Empty>
    );
  }
  return summary?.total ? (
    <Empty icon={SearchX} title="No result matches" />
  ) : (
    <Empty icon={CircleAlert} title="No task was played" />
  );
}

function Results({ run }: { run: CanaryRun }): ReactNode {
  const [{ task, domain, outcome = task ? "all" : firstOutcome(run, domain) }, setQuery] = useQuery();
  const filter = { task, domain, outcome: outcome === "all" ? null : outcome };
  const pages = usePages<CanaryResult>(apiUrl(`/canary/runs/${run.id}/results`, filter));
  const chosen = task ?? domain;
  return (
    <Card
      title={chosen ? `Results of ${chosen}` : "Results"}
      aside={
        <Segments
          label="Outcome"
          value={outcome}
          options={OUTCOMES}
          onChange={(value) => setQuery({ outcome: value })}
        />
      }
    >
      <Paged pages={pages} empty={<NoResults run={run} />}>
        {(results) => (
          <Table headings={["Outcome", "Task", "Played as", "Detail"]}>
            {[...results.entries()].map(([place, { task, label, outcome, runId, detail }]) => (
              <tr key={place}>
                <td>
                  <Badge tone={({ pass: "good", fail: "bad", error: "warn" } as const)[outcome]}>{outcome}</Badge>
                </td>
                <td className="mono task">{runId ? <a href={runPath(runId, run.scope)}>{task}</a> : task}</td>
                <td className="nowrap">{label}</td>
                <td className="prose">{detail}</td>
              </tr>
            ))}
          </Table>
        )}
      </Paged>
    </Card>
  );
}

export function CanaryRunPage({ id }: { id: string }): ReactNode {
  const source = useApi<CanaryRun>(apiUrl(`/canary/runs/${encodeURIComponent(id)}`), 10_000);
  return (
    <Loaded source={source}>
      {(run) => (
        <Page
          title={`Canary run ${run.id}`}
          heading={
            <>
              Canary run {run.id} <CanaryStatus run={run} />
            </>
          }
          lead={
            <>
              <a href={withQuery("/canary", { kind: run.kind })}>Canary</a> · {run.kind} of {run.suite} ·{" "}
              <When time={run.startedAt} exact />
            </>
          }
        >
          {run.message && <Notice tone={run.status === "red" ? "bad" : "info"}>{sentence(run.message)}</Notice>}
          <div className="stats">
            {Object.entries(run.summary?.domains ?? {}).map(([domain, { total, passed, errors }]) => (
              <Stat
                key={domain}
                label={domain}
                value={percent(passed / (total - errors))}
                note={`${count(passed)} of ${count(total - errors)} passed`}
              />
            ))}
          </div>
          <Results key={run.status} run={run} />
        </Page>
      )}
    </Loaded>
  );
}
