import { Bird } from "lucide-react";
import type { ReactNode } from "react";
import type { CanaryRun, TrendPoint } from "../../canary/history/schema.js";
import { apiUrl, useApi } from "../lib/api.js";
import { day, percent, plural, sentence, zone } from "../lib/format.js";
import { useQuery, withQuery } from "../lib/location.js";
import { type Bar, BarChart } from "../ui/chart.js";
import { asOptions, Filter, Segments } from "../ui/controls.js";
import { Card, Page } from "../ui/page.js";
import { Empty, Loaded } from "../ui/states.js";
import { When } from "../ui/values.js";
import { CanaryCaseList } from "./canary-case.js";
import { TaskGrid } from "./canary-grid.js";
import { CanaryStatus } from "./canary-status.js";

const KINDS = Object.entries({ replay: "Replay", live: "Live" });
const RANGES = ["14", "30", "60"];
const REFRESH_MS = 10_000;

function barOf(point: TrendPoint, domain: string | undefined): Bar {
  const { id, dueAt, stage, redDomains } = point;
  const domainRate = domain && Object.hasOwn(point.domains, domain) ? point.domains[domain] : null;
  const share = (domain ? domainRate : point.passRate) ?? null;
  const spared = domain && redDomains.length > 0 && !redDomains.includes(domain);
  const status = spared ? "green" : point.status;
  const label = day(new Date(dueAt));
  const score = share === null ? "Nothing was scored" : `${percent(share)} passed`;
  const href = withQuery(`/canary/${id}`, { domain });
  const bar = { id, label, share, href };
  if (status === "running") return { ...bar, tone: "good", mark: "info", details: [`${label}: running`] };
  if (status === "green") return { ...bar, tone: "good", details: [`${label}: green`, score] };
  return { ...bar, tone: "bad", mark: share ? undefined : "bad", details: [`${label}: red at ${stage}`, score] };
}

/** The nights come newest first. */
function rangeText(nights: TrendPoint[]): string {
  const [first, last] = [nights.at(-1), nights[0]].map((night) => night && day(new Date(night.dueAt)));
  return `${plural(nights.length, "night")}, ${first === last ? first : `${first} to ${last}`} (${zone()})`;
}

function History({ kind, latest }: { kind: string; latest: CanaryRun }): ReactNode {
  const [{ domain, ...query }, setQuery] = useQuery();
  const nights = RANGES.find((range) => range === query.nights) ?? "14";
  const trend = useApi<{ items: TrendPoint[] }>(
    apiUrl("/canary/trend", { kind, limit: nights, running: true }),
    REFRESH_MS,
  );
  const domains = [...new Set(trend.data?.items.flatMap((point) => Object.keys(point.domains)))].sort();
  return (
    <>
      <div className="card pad cluster">
        <CanaryStatus run={latest} />
        <span className="outcome">{latest.message && sentence(latest.message)}</span>
        <a className="end" href={`/canary/${latest.id}`}>
          Latest run, <When time={latest.startedAt} />
        </a>
      </div>
      <div className="cluster">
        <Segments
          label="Nights"
          value={nights}
          options={RANGES.map((range) => [range, `${range} nights`])}
          onChange={(value) => setQuery({ nights: value })}
        />
        <Filter
          label="domain"
          value={domain ?? ""}
          options={asOptions(domains)}
          onChange={(value) => setQuery({ domain: value })}
        />
        {trend.data && <small className="end">The chart and the tasks cover {rangeText(trend.data.items)}</small>}
      </div>
      <Card title="Pass rate">
        <Loaded source={trend}>
          {({ items }) => <BarChart full bars={items.toReversed().map((point) => barOf(point, domain))} />}
        </Loaded>
      </Card>
      <TaskGrid range={{ kind, nights, running: true }} />
    </>
  );
}

export function CanaryPage(): ReactNode {
  const [query, setQuery] = useQuery();
  const runs = useApi<{ items: CanaryRun[] }>(apiUrl("/canary/runs", { kind: query.kind, limit: 1 }), REFRESH_MS);
  const kind = query.kind ?? runs.data?.items[0]?.kind ?? "replay";
  return (
    <Page
      title="Canary"
      lead={
        kind === "live"
          ? "A live run plays a suite of tasks to your agent."
          : "A replay tests the monitor: right runs must pass, and seeded faults must be caught."
      }
      actions={
        <Segments
          label="Kind"
          value={kind}
          options={KINDS}
          onChange={(value) => setQuery({ kind: value, domain: null })}
        />
      }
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
      {kind === "replay" && <CanaryCaseList />}
    </Page>
  );
}
