// One rule in the table of rules: a row for the version in force, and one for each earlier version.
import { type ReactNode, useEffect, useRef } from "react";
import type { RunSummary } from "../../runs/replies.js";
import type { EarlierFigures, Figures } from "../../runs/rule-figures.js";
import type { RuleRecord, RuleText } from "../../server/routes/rules.js";
import { apiUrl, runUrl, useApi } from "../lib/api.js";
import { count, percent } from "../lib/format.js";
import { type Query, runPath, useQuery, withQuery } from "../lib/location.js";
import { RuleSource } from "../run/sources.js";
import { Badge, ReviewBadge, SeverityBadge } from "../ui/badges.js";
import { DownloadButton, Expander } from "../ui/controls.js";
import { Loaded } from "../ui/states.js";
import { When } from "../ui/values.js";

export const HEADINGS = [
  "Rule",
  "Severity",
  ">Applied",
  ">Hits",
  ">Reviewed",
  ">False alarms",
  ">False-alarm rate",
  ">Last hit",
];
/** From this share of false alarms, a rule is pointed out. */
const NOISY = 0.2;

export const isDead = ({ applied, hits }: Figures): boolean => applied === 0 && hits === 0;

/** `counted` is the filter that lists the runs behind the figures. */
function FigureCells({ figures, counted }: { figures: Figures; counted: Query }): ReactNode {
  const { applied, hits, reviewed, falseAlarms, falseAlarmRate, lastHitAt } = figures;
  const runs = (number: number, list: Query): ReactNode => (
    <td className="number">
      {number === 0 ? (
        <span className="muted">0</span>
      ) : (
        <a href={withQuery("/runs", { ...list, ...counted })}>{count(number)}</a>
      )}
    </td>
  );
  const rate = percent(falseAlarmRate);
  return (
    <>
      <td className="number">
        {isDead(figures) ? (
          <Badge tone="warn">Never</Badge>
        ) : applied ? (
          count(applied)
        ) : (
          <span className="muted">–</span>
        )}
      </td>
      {runs(hits, { view: "all" })}
      {runs(reviewed, { view: "reviewed" })}
      {runs(falseAlarms, { view: "reviewed", review: "false_alarm" })}
      <td className="number">{(falseAlarmRate ?? 0) >= NOISY ? <Badge tone="warn">{rate}</Badge> : rate}</td>
      <td className="number">
        <When time={lastHitAt} />
      </td>
    </>
  );
}

function ReviewedRuns({ counted }: { counted: Query }): ReactNode {
  const reviewed = useApi<{ items: RunSummary[] }>(apiUrl("/runs", { ...counted, review: "any", limit: 5 }));
  return (
    <div className="stack">
      <b>Latest reviewed runs</b>
      <Loaded source={reviewed}>
        {({ items }) =>
          items.length === 0 ? (
            <p className="muted">
              None in this time. A reviewed run can be saved as a case for <code>writewatch rules test</code>.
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
  );
}

function Details({ counted, children }: { counted: Query; children: ReactNode }): ReactNode {
  const self = useRef<HTMLDivElement>(null);
  useEffect(() => void self.current?.scrollIntoView({ block: "nearest" }), []);
  return (
    <tr className="opened">
      <td colSpan={HEADINGS.length}>
        <div ref={self} className="halves">
          <div className="stack">{children}</div>
          <ReviewedRuns counted={counted} />
        </div>
      </td>
    </tr>
  );
}

function EarlierText({ rule, rulesVersion }: { rule: RuleRecord; rulesVersion: string }): ReactNode {
  const set = useApi<{ items: RuleText[] }>(apiUrl(`/rule-versions/${encodeURIComponent(rulesVersion)}`));
  return (
    <Loaded source={set}>
      {({ items }) =>
        items
          .filter(({ id }) => id === rule.id)
          .map((source) => (
            <div key={source.id} className="stack">
              <RuleSource rule={source} />
              {source.text === rule.source?.text && (
                <p className="muted">Its own text is the same. A value, a table or an entry around it has changed.</p>
              )}
            </div>
          ))
      }
    </Loaded>
  );
}

function EarlierRows({ rule, figures, from }: { rule: RuleRecord; figures: EarlierFigures; from: string }): ReactNode {
  const [query, setQuery] = useQuery();
  const { version, since, rulesVersion } = figures;
  const open = query.rule === rule.id && query.version === version;
  const counted = { rule: rule.id, ruleVersion: version, from };
  return (
    <>
      <tr className={open ? "earlier chosen" : "earlier"}>
        <td className="fill" colSpan={2}>
          <Expander
            name={rulesVersion ? `Earlier version ${version?.slice(0, 7)}` : "Version not recorded"}
            open={open}
            onToggle={() => setQuery(open ? { rule: null, version: null } : { rule: rule.id, version })}
          />{" "}
          {since && (
            <small>
              loaded <When time={since} />
            </small>
          )}
        </td>
        <FigureCells figures={figures} counted={counted} />
      </tr>
      {open && (
        <Details counted={counted}>
          {rulesVersion ? (
            <EarlierText rule={rule} rulesVersion={rulesVersion} />
          ) : (
            <p className="muted">An older release judged these runs. Each run's page has the text that judged it.</p>
          )}
        </Details>
      )}
    </>
  );
}

export function RuleRows({ rule, from }: { rule: RuleRecord; from: string }): ReactNode {
  const [query, setQuery] = useQuery();
  const { id, source, removed, earlier, version, since } = rule;
  const open = query.rule === id && !query.version;
  const counted = { rule: id, ruleVersion: version, from };
  const lastSet = earlier[0]?.rulesVersion;
  return (
    <>
      <tr className={open ? "chosen" : undefined}>
        <td className="fill">
          <Expander name={id} open={open} onToggle={() => setQuery({ rule: open ? null : id, version: null })} />{" "}
          {source?.shadow && <Badge>on trial</Badge>}
          {removed && <Badge>Removed</Badge>}{" "}
          {!removed && earlier.length > 0 && (
            <small>
              changed <When time={since} />
            </small>
          )}
        </td>
        <td>{source && <SeverityBadge severity={source.severity} />}</td>
        <FigureCells figures={rule} counted={counted} />
      </tr>
      {open && (
        <Details counted={counted}>
          {source ? <RuleSource rule={source} /> : <p className="muted">It is no longer in the rule files.</p>}
          {removed && lastSet && <EarlierText rule={rule} rulesVersion={lastSet} />}
        </Details>
      )}
      {(!removed || earlier.length > 1) &&
        earlier.map((figures) => <EarlierRows key={figures.version} rule={rule} figures={figures} from={from} />)}
    </>
  );
}
