import { type ReactNode, useEffect, useRef } from "react";
import type { RunSummary } from "../../runs/replies.js";
import type { RuleRecord, RulesReply } from "../../server/routes/rules.js";
import { apiUrl, runUrl, useApi } from "../lib/api.js";
import { count, percent, plural } from "../lib/format.js";
import { runPath, useQuery, withQuery } from "../lib/location.js";
import { RuleSource } from "../run/sources.js";
import { Badge, ReviewBadge, SeverityBadge } from "../ui/badges.js";
import { DownloadButton, Expander, Segments } from "../ui/controls.js";
import { Card, Page, Table } from "../ui/page.js";
import { Loaded, Notice } from "../ui/states.js";
import { When } from "../ui/values.js";
import { ChecksWithoutRules } from "./checks.js";

const HEADINGS = [
  "Rule",
  "Severity",
  ">Applied",
  ">Hits",
  ">Reviewed",
  ">False alarms",
  ">False-alarm rate",
  ">Last hit",
];
const PERIODS = ["1", "7", "30", "365"].map((days) => [days, plural(Number(days), "day")] as const);
/** From this share of false alarms, a rule is pointed out. */
const NOISY = 0.2;

const isDead = ({ applied, hits }: RuleRecord): boolean => applied === 0 && hits === 0;

function Details({ rule }: { rule: RuleRecord }): ReactNode {
  const reviewed = useApi<{ items: RunSummary[] }>(apiUrl("/runs", { rule: rule.id, review: "any", limit: 5 }));
  const self = useRef<HTMLDivElement>(null);
  useEffect(() => void self.current?.scrollIntoView({ block: "nearest" }), []);
  return (
    <div ref={self} className="halves">
      {rule.source ? <RuleSource rule={rule.source} /> : <p className="muted">It is no longer in the rule files.</p>}
      <div className="stack">
        <h4>Latest reviewed runs</h4>
        <Loaded source={reviewed}>
          {({ items }) =>
            items.length === 0 ? (
              <p className="muted">
                None yet. A reviewed run can be saved as a case for <code>writewatch rules test</code>.
              </p>
            ) : (
              items.map(({ id, review }) => (
                <div key={id} className="cluster">
                  <a className="mono" href={runPath(id)}>
                    {id}
                  </a>
                  <ReviewBadge decision={review} />
                  <span className="end">
                    <DownloadButton url={runUrl(id, "/test-case", {})} name={`${id}.test.yaml`}>
                      Test case
                    </DownloadButton>
                  </span>
                </div>
              ))
            )
          }
        </Loaded>
      </div>
    </div>
  );
}

function RuleRows({ rule }: { rule: RuleRecord }): ReactNode {
  const [query, setQuery] = useQuery();
  const { id, source, applied, hits, reviewed, falseAlarms, falseAlarmRate } = rule;
  const open = query.rule === id;
  const runs = (number: number, review?: string): ReactNode =>
    number === 0 ? (
      <span className="muted">0</span>
    ) : (
      <a
        href={withQuery("/runs", {
          view: review ? "reviewed" : "all",
          rule: id,
          review: review === "any" ? null : review,
        })}
      >
        {count(number)}
      </a>
    );
  return (
    <>
      <tr className={open ? "chosen" : undefined}>
        <td className="fill">
          <Expander name={id} open={open} onToggle={() => setQuery({ rule: open ? null : id })} />{" "}
          {source?.shadow && <Badge>on trial</Badge>}
        </td>
        <td>{source && <SeverityBadge severity={source.severity} />}</td>
        <td className="number">
          {isDead(rule) ? (
            <Badge tone="warn">Never</Badge>
          ) : applied ? (
            count(applied)
          ) : (
            <span className="muted">–</span>
          )}
        </td>
        <td className="number">{runs(hits)}</td>
        <td className="number">{runs(reviewed, "any")}</td>
        <td className="number">{runs(falseAlarms, "false_alarm")}</td>
        <td className="number">
          {(falseAlarmRate ?? 0) >= NOISY ? (
            <Badge tone="warn">{percent(falseAlarmRate)}</Badge>
          ) : (
            percent(falseAlarmRate)
          )}
        </td>
        <td className="number">
          <When time={rule.lastHitAt} />
        </td>
      </tr>
      {open && (
        <tr className="opened">
          <td colSpan={HEADINGS.length}>
            <Details rule={rule} />
          </td>
        </tr>
      )}
    </>
  );
}

function Problems({
  tone,
  lead,
  problems,
}: {
  tone: "bad" | "warn";
  lead: string;
  problems: RulesReply["problems"];
}): ReactNode {
  if (problems.length === 0) return null;
  return (
    <Notice tone={tone}>
      {lead}
      <pre>{problems.map(({ file, line, message }) => `${file}:${line}: ${message}`).join("\n")}</pre>
    </Notice>
  );
}

function DeadRules({ items }: { items: RuleRecord[] }): ReactNode {
  const dead = items.filter(isDead).length;
  if (dead === 0) return null;
  return (
    <Notice tone="warn">
      {plural(dead, "rule")} never applied to a run in this time. Check that each names a tool or table that is in use,
      and that its <code>when</code> can hold.
    </Notice>
  );
}

export function RulesPage(): ReactNode {
  const [{ days = "30" }, setQuery] = useQuery();
  const rules = useApi<RulesReply>(apiUrl("/rules", { days }), 30_000);
  return (
    <Page
      title="Rules"
      lead="A hit is a run with a finding of the rule. The false-alarm rate is of the hits that were reviewed."
      actions={
        <Segments label="Time range" value={days} options={PERIODS} onChange={(value) => setQuery({ days: value })} />
      }
    >
      <Loaded source={rules}>
        {({ version, reloadError, problems, warnings, broken, items }) => (
          <>
            {reloadError && (
              <Notice tone="bad">
                The rules folder has an error, so the last good version stays in force.<pre>{reloadError}</pre>
              </Notice>
            )}
            <Problems
              tone="bad"
              lead="These rules name a table or column that the database lacks, so they cannot do their job."
              problems={problems}
            />
            <Problems tone="warn" lead="These names in the rules have not been seen." problems={warnings} />
            <DeadRules items={items} />
            {broken.map(({ rule, error, at, runId, scope }) => (
              <Notice key={rule} tone="warn">
                <b>{rule}</b> broke <When time={at} />: {error}{" "}
                {runId && <a href={runPath(runId, scope)}>Open the run</a>}
              </Notice>
            ))}
            <Card title={plural(items.length, "rule")} aside={`version ${version.slice(0, 12)}`}>
              <Table headings={HEADINGS}>
                {items.map((rule) => (
                  <RuleRows key={rule.id} rule={rule} />
                ))}
              </Table>
            </Card>
          </>
        )}
      </Loaded>
      <ChecksWithoutRules days={days} />
    </Page>
  );
}
