import { CircleCheck } from "lucide-react";
import type { ReactNode } from "react";
import type { CanaryResult, CanaryRun } from "../../canary/history/schema.js";
import { apiUrl, useApi, usePages } from "../lib/api.js";
import { count, percent, sentence } from "../lib/format.js";
import { runPath, useQuery } from "../lib/location.js";
import { Badge } from "../ui/badges.js";
import { Segments } from "../ui/controls.js";
import { Card, Page, Stat, Table } from "../ui/page.js";
import { Empty, Loaded, Notice, Paged } from "../ui/states.js";
import { When } from "../ui/values.js";
import { CanaryStatus } from "./canary.js";

const OUTCOMES = Object.entries({ fail: "Failed", error: "System errors", all: "All" });

function Results({ run }: { run: CanaryRun }): ReactNode {
  const [{ task, outcome = task || run.status === "green" ? "all" : "fail" }, setQuery] = useQuery();
  const url = apiUrl(`/canary/runs/${run.id}/results`, { task, outcome: outcome === "all" ? null : outcome });
  const pages = usePages<CanaryResult>(url);
  return (
    <Card
      title={task ? `Results of ${task}` : "Results"}
      aside={
        <Segments
          label="Outcome"
          value={outcome}
          options={OUTCOMES}
          onChange={(value) => setQuery({ outcome: value })}
        />
      }
    >
      <Paged pages={pages} empty={<Empty icon={CircleCheck} title="No such result" />}>
        {(results) => (
          <Table headings={["Outcome", "Task", "Played as", "Detail"]}>
            {[...results.entries()].map(([place, { task, label, outcome, runId, detail }]) => (
              <tr key={place}>
                <td>
                  <Badge tone={({ pass: "good", fail: "bad", error: "warn" } as const)[outcome]}>{outcome}</Badge>
                </td>
                <td className="mono">{runId ? <a href={runPath(runId, run.scope)}>{task}</a> : task}</td>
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
              {run.kind} of {run.suite} · <When time={run.startedAt} exact />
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
          <Results run={run} />
        </Page>
      )}
    </Loaded>
  );
}
