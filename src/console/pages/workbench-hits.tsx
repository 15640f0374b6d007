// The stored runs that a draft would hit.
import { type ReactNode, useState } from "react";
import type { Backtest, Met } from "../../runs/backtest.js";
import { useAnswer } from "../lib/answer.js";
import { apiUrl } from "../lib/api.js";
import { count, plural } from "../lib/format.js";
import { runPath } from "../lib/location.js";
import { Badge, ReviewBadge, VerdictBadge } from "../ui/badges.js";
import { Card, Table } from "../ui/page.js";
import { Loaded } from "../ui/states.js";
import { LongText, When } from "../ui/values.js";

const HEADINGS = ["Run", "Started", "Today", "The draft says", "_Explain"];
const SHOWN = 25;

interface Choice {
  /** The run that is explained. */
  chosen: string;
  onChoose(id: string): void;
}

function Runs({ runs, chosen, onChoose }: Choice & { runs: Met[] }): ReactNode {
  const [shown, setShown] = useState(SHOWN);
  return (
    <>
      <Table headings={HEADINGS}>
        {runs.slice(0, shown).map(({ id, agent, startedAt, verdict, review, message, approximate }) => (
          <tr key={id} className={id === chosen ? "chosen" : undefined}>
            <td>
              {/* The draft is kept nowhere, so this page must stay open. */}
              <a className="mono" href={runPath(id)} target="_blank" rel="noreferrer">
                {id}
              </a>{" "}
              <small>{agent}</small>
            </td>
            <td className="nowrap">
              <When time={startedAt} />
            </td>
            <td className="nowrap">
              <VerdictBadge verdict={verdict} /> <ReviewBadge decision={review} />
            </td>
            <td>
              <LongText text={message} limit={200} /> {approximate && <Badge tone="warn">Approximate</Badge>}
            </td>
            <td>
              <button type="button" aria-label={`Explain ${id}`} onClick={() => onChoose(id)}>
                Explain
              </button>
            </td>
          </tr>
        ))}
      </Table>
      {runs.length > shown && (
        <button type="button" className="more" onClick={() => setShown(shown + 4 * SHOWN)}>
          Show more
        </button>
      )}
    </>
  );
}

function joined(earlier: Backtest | undefined, older: Backtest): Backtest {
  if (!earlier) return older;
  return {
    tried: earlier.tried + older.tried,
    applied: earlier.applied + older.applied,
    leftOut: earlier.leftOut + older.leftOut,
    hits: [...earlier.hits, ...older.hits],
    undecided: [...earlier.undecided, ...older.undecided],
    backTo: older.backTo ?? earlier.backTo,
    next: older.next,
  };
}

function Summary({ backtest }: { backtest: Backtest }): ReactNode {
  const { tried, applied, leftOut, hits, backTo, next } = backtest;
  const fresh = hits.filter(({ verdict }) => verdict !== "fail").length;
  const dismissed = hits.filter(({ review }) => review === "false_alarm").length;
  return (
    <p className="pad" role="status">
      <b>
        It hits {count(hits.length)} of {plural(tried, "run")}
      </b>
      , and applies to {count(applied)}. {hits.length > 0 && `Of the hits, ${count(fresh)} did not fail before. `}
      {dismissed > 0 && `Reviewers found ${count(dismissed)} of them right. `}
      {next ? (
        <>
          These are the newest, back to <When time={backTo} exact />.
        </>
      ) : (
        "There are no older runs."
      )}
      {leftOut > 0 && ` Left out: ${count(leftOut)} still open, or with evidence that is gone or too large.`}
    </p>
  );
}

/** Give it a `key` of the draft and the agent, so that it starts again from the newest run when either changes. */
export function DraftHits({ rules, agent, ...choice }: Choice & { rules: string; agent?: string }): ReactNode {
  const [earlier, setEarlier] = useState<Backtest>();
  const page = useAnswer<Backtest>(apiUrl("/backtest"), { rules, agent, cursor: earlier?.next ?? undefined });
  const all = page.isCurrent && page.data ? joined(earlier, page.data) : earlier;
  return (
    <Loaded source={{ ...page, data: all }}>
      {(backtest) => (
        <>
          <Summary backtest={backtest} />
          {backtest.hits.length > 0 && <Runs runs={backtest.hits} {...choice} />}
          {backtest.next && (
            <button
              type="button"
              className="more"
              disabled={!page.isCurrent}
              onClick={() => (page.error ? page.mutate() : setEarlier(backtest))}
            >
              Try it on older runs
            </button>
          )}
          {backtest.undecided.length > 0 && (
            <div className="pad">
              <Card title={`It cannot be judged on ${plural(backtest.undecided.length, "run")}`}>
                <Runs runs={backtest.undecided} {...choice} />
              </Card>
            </div>
          )}
        </>
      )}
    </Loaded>
  );
}
