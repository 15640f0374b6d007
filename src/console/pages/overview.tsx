import { Activity } from "lucide-react";
import type { ReactNode } from "react";
import type { Overview, Series } from "../../server/routes/overview.js";
import { apiUrl, useApi } from "../lib/api.js";
import { clock, count, day, percent, plural, sum, zone } from "../lib/format.js";
import { type Query, useQuery } from "../lib/location.js";
import { type Bar, BarChart } from "../ui/chart.js";
import { Segments } from "../ui/controls.js";
import { Card, Page } from "../ui/page.js";
import { runsPath } from "../ui/runs-link.js";
import { Empty, Loaded } from "../ui/states.js";
import { CaptureHealth } from "./capture-health.js";
import { Breakdown } from "./overview-breakdown.js";
import { during, GROUPS, SILENT, silentOf } from "./overview-filters.js";
import { Missed } from "./overview-missed.js";
import { OverviewNotices } from "./overview-notices.js";
import { Stats } from "./overview-stats.js";
import { ToolErrors } from "./tool-errors.js";

const REFRESH_MS = 15_000;
const DAY_MS = 86_400_000;
const RANGES = [
  ["1h", "1 hour"],
  ["24h", "24 hours"],
  ["7d", "7 days"],
  ["30d", "30 days"],
] as const;

function barsOf({ bucketMs, ...period }: Overview, series: Series, filter: Query): Bar[] {
  return series.runs.map((runs, index) => {
    const fromMs = period.fromMs + index * bucketMs;
    const from = new Date(fromMs);
    const silent = series.silent[index] ?? 0;
    // A tool can be blamed in a run that never called it.
    const share = runs + silent > 0 ? Math.min(1, silent / runs) : null;
    return {
      id: fromMs,
      label: series.runs.length * bucketMs > DAY_MS ? day(from) : clock(from),
      share,
      tone: "bad",
      details: [
        `From ${day(from)}, ${clock(from)}`,
        share === null ? "No judged run" : `${percent(share)}: ${count(silent)} of ${plural(runs, "run")}`,
      ],
      href: runsPath({ ...filter, ...during({ fromMs, toMs: fromMs + bucketMs }) }),
    };
  });
}

function NothingJudged({ pending }: { pending: number }): ReactNode {
  return (
    <Empty icon={Activity} title="No run was judged in this time">
      {pending > 0 && `${plural(pending, "run")} ${pending === 1 ? "has" : "have"} arrived, with no verdict yet. `}
      <a href="/start">See what works so far, and the next step</a>
    </Empty>
  );
}

function Figures({ overview }: { overview: Overview }): ReactNode {
  const [{ by, name }, setQuery] = useQuery();
  const anyJudged = sum(overview.total.runs) > 0;
  const group = GROUPS.find((candidate) => candidate === by);
  const chosen = group && overview[`${group}s`].find((series) => series.name === name);
  return (
    <>
      <Stats overview={overview} />
      <Card
        title={`Silent-fail rate${chosen ? ` of ${group} ${chosen.name}` : ""}`}
        aside={
          <>
            {chosen && (
              <button type="button" className="link" onClick={() => setQuery({ by: null, name: null })}>
                Show all runs
              </button>
            )}
            {anyJudged && `By the start of the run, in ${zone()}`}
          </>
        }
      >
        {anyJudged ? (
          <BarChart bars={barsOf(overview, chosen ?? overview.total, chosen ? silentOf(group, chosen.name) : SILENT)} />
        ) : (
          <NothingJudged pending={overview.verdicts.pending} />
        )}
      </Card>
      {anyJudged && <Missed overview={overview} />}
      {anyJudged && (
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
