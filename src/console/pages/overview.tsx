import { Activity } from "lucide-react";
import type { ReactNode } from "react";
import type { Overview, Series } from "../../server/routes/overview.js";
import { apiUrl, useApi } from "../lib/api.js";
import { clock, count, day, percent, plural, sum } from "../lib/format.js";
import { type Query, useQuery, withQuery } from "../lib/location.js";
import { type Bar, BarChart, Sparkline } from "../ui/chart.js";
import { Segments } from "../ui/controls.js";
import { Card, Page, Stat, Table } from "../ui/page.js";
import { Empty, Loaded } from "../ui/states.js";
import { CaptureHealth } from "./capture-health.js";
import { Missed } from "./overview-missed.js";
import { OverviewNotices } from "./overview-notices.js";
import { ToolErrors } from "./tool-errors.js";

const REFRESH_MS = 15_000;
const DAY_MS = 86_400_000;
const RANGES = [
  ["1h", "1 hour"],
  ["24h", "24 hours"],
  ["7d", "7 days"],
  ["30d", "30 days"],
] as const;
const GROUPS = ["agent", "tool", "rule"] as const;
type Group = (typeof GROUPS)[number];

function barsOf({ fromMs, bucketMs }: Overview, series: Series, filter: Query): Bar[] {
  return series.runs.map((runs, index) => {
    const [from, to] = [new Date(fromMs + index * bucketMs), new Date(fromMs + (index + 1) * bucketMs)];
    const silent = series.silent[index] ?? 0;
    const share = runs > 0 ? silent / runs : null;
    return {
      id: from.getTime(),
      label: series.runs.length * bucketMs > DAY_MS ? day(from) : clock(from),
      share,
      tone: "bad",
      details: [
        `${day(from)}, ${clock(from)}`,
        runs > 0 ? `${percent(share)}: ${count(silent)} of ${plural(runs, "run")}` : "No judged run",
      ],
      href: withQuery("/runs", {
        view: "all",
        verdict: "silent",
        from: from.toISOString(),
        to: to.toISOString(),
        ...filter,
      }),
    };
  });
}

function Breakdown({ group, overview }: { group: Group; overview: Overview }): ReactNode {
  const [query, setQuery] = useQuery();
  const all = overview[`${group}s`];
  const from = new Date(overview.fromMs).toISOString();
  return (
    <Card title={`By ${group}`}>
      {all.length === 0 && (
        <p className="pad muted">{group === "rule" ? "No rule found a silent fail." : `No ${group} was seen.`}</p>
      )}
      {all.length > 0 && (
        <div className="breakdown">
          <Table headings={["Name", "_Trend", ">Silent", ">Rate"]}>
            {all.map(({ name, runs, silent }) => {
              const chosen = query.by === group && query.name === name;
              return (
                <tr key={name} className={chosen ? "chosen" : undefined}>
                  <td className="fill">
                    <button
                      type="button"
                      className="link plain clip"
                      title={`Chart ${name}`}
                      aria-pressed={chosen}
                      onClick={() => setQuery(chosen ? { by: null, name: null } : { by: group, name })}
                    >
                      {name}
                    </button>
                  </td>
                  <td>
                    <Sparkline values={silent} />
                  </td>
                  <td className="number">
                    {sum(silent) === 0 ? (
                      <span className="muted">0</span>
                    ) : (
                      <a href={withQuery("/runs", { view: "all", verdict: "silent", from, [group]: name })}>
                        {count(sum(silent))}
                      </a>
                    )}
                  </td>
                  <td className="number" title={`of ${plural(sum(runs), "run")}`}>
                    {percent(sum(silent) / sum(runs))}
                  </td>
                </tr>
              );
            })}
          </Table>
        </div>
      )}
    </Card>
  );
}

function Figures({ overview }: { overview: Overview }): ReactNode {
  const [{ by, name }, setQuery] = useQuery();
  const { total, verdicts, toReview, suspects } = overview;
  const [judged, silent] = [sum(total.runs), sum(total.silent)];
  const group = GROUPS.find((candidate) => candidate === by);
  const chosen = group && overview[`${group}s`].find((series) => series.name === name);
  const runs = (filter: Query): string =>
    withQuery("/runs", { view: "all", from: new Date(overview.fromMs).toISOString(), ...filter });
  return (
    <>
      <div className="stats">
        <Stat
          label="Silent-fail rate"
          value={percent(silent / judged)}
          bad={silent > 0}
          note={`${count(silent)} of ${plural(judged, "judged run")}`}
          href={runs({ verdict: "silent" })}
        />
        <Stat
          label="Suspects"
          value={count(suspects.runs)}
          note={`${count(suspects.confirmed)} confirmed · ${plural(suspects.falseAlarms, "false alarm")}`}
          href={runs({ verdict: "suspect" })}
        />
        <Stat label="To review" value={count(toReview)} note="runs of any age" href="/runs" />
        <Stat
          label="Passed"
          value={count(verdicts.pass)}
          note={`${count(verdicts.fail)} failed · ${count(verdicts.pending)} pending`}
          href={runs({ verdict: "pass" })}
        />
        <Stat
          label="Left unjudged"
          value={percent((verdicts.inconclusive + verdicts.unchecked) / judged)}
          note={`${count(verdicts.inconclusive)} inconclusive · ${count(verdicts.unchecked)} unchecked`}
          href={runs({ verdict: verdicts.inconclusive > 0 ? "inconclusive" : "unchecked" })}
        />
      </div>
      <Card
        title={`Silent-fail rate${chosen ? ` of ${group} ${chosen.name}` : ""}`}
        aside={
          chosen && (
            <button type="button" className="link" onClick={() => setQuery({ by: null, name: null })}>
              Show all runs
            </button>
          )
        }
      >
        {judged > 0 ? (
          <BarChart bars={barsOf(overview, chosen ?? total, chosen ? { [group]: name } : {})} />
        ) : (
          <Empty icon={Activity} title="No run was judged in this time">
            Agents send their OpenTelemetry spans to <code>{location.origin}/v1/traces</code>. If yours do, run{" "}
            <code>writewatch doctor</code> to find the hop that is broken.
          </Empty>
        )}
      </Card>
      {judged > 0 && <Missed overview={overview} />}
      {judged > 0 && (
        <div className="thirds">
          {GROUPS.map((each) => (
            <Breakdown key={each} group={each} overview={overview} />
          ))}
        </div>
      )}
      <ToolErrors overview={overview} />
    </>
  );
}

export function OverviewPage(): ReactNode {
  const [{ range = "24h" }, setQuery] = useQuery();
  const overview = useApi<Overview>(apiUrl("/overview", { range }), REFRESH_MS);
  return (
    <Page
      title="Overview"
      lead="A silent fail is a run that ended cleanly and left the database wrong."
      actions={
        <Segments
          label="Time range"
          value={range}
          options={[...RANGES]}
          onChange={(value) => setQuery({ range: value })}
        />
      }
    >
      <OverviewNotices />
      <Loaded source={overview}>{(data) => <Figures overview={data} />}</Loaded>
      <CaptureHealth />
    </Page>
  );
}
