// The checks that need no rule: the stock ones, and the contracts that are learned from traffic.
import { GraduationCap } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import type { Check, ChecksReply, LearnedCheck } from "../../learning/schemas.js";
import { apiUrl, send, useAction, useApi, useCan } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { type Query, useQuery } from "../lib/location.js";
import { Badge } from "../ui/badges.js";
import { DownloadButton, Expander, FormDialog } from "../ui/controls.js";
import { Field } from "../ui/form.js";
import { Card, Table } from "../ui/page.js";
import { RunsLink } from "../ui/runs-link.js";
import { Empty, Failure, Loaded, Notice } from "../ui/states.js";
import { When } from "../ui/values.js";

const REFRESH_MS = 5000;
const COUNTS = [">Hits", ">Confirmed", ">False alarms", "_Switch"];
const LEARNED = ["Contract", "Agent", "State", ...COUNTS];

function Switch({ check: { id, off } }: { check: Check }): ReactNode {
  const [asking, setAsking] = useState(false);
  const action = useAction();
  const allowed = useCan().review;
  const turn = (body: object): Promise<unknown> => send("POST", apiUrl(`/checks/${encodeURIComponent(id)}`), body);
  if (off === "settings") return <span className="muted">Off in the settings</span>;
  if (!allowed) return null;
  return (
    <>
      <button
        type="button"
        className="link"
        aria-label={`Turn ${off ? "on" : "off"} ${id}`}
        onClick={() => (off ? action.run(() => turn({ off: false })) : setAsking(true))}
      >
        Turn {off ? "on" : "off"}
      </button>
      <Failure error={action.error} />
      {asking && (
        <FormDialog
          title={`Turn off ${id}`}
          submit="Turn off"
          onClose={() => setAsking(false)}
          onSubmit={({ reason }) => turn({ off: true, reason })}
        >
          <p>It stops flagging the runs of every agent. Those that it has flagged stay in the queue.</p>
          <Field label="Reason">
            <input
              name="reason"
              maxLength={1000}
              placeholder="Optional. It goes into the audit trail with your name."
            />
          </Field>
        </FormDialog>
      )}
    </>
  );
}

function CountCells({ check, filter }: { check: Check; filter: Query }): ReactNode {
  const cell = (number: number, query: Query): ReactNode => (
    <td className="number">
      <RunsLink runs={number} filter={{ rule: check.id, ...filter, ...query }} />
    </td>
  );
  return (
    <>
      {cell(check.hits, {})}
      {cell(check.confirmed, { review: "wrong" })}
      {cell(check.falseAlarms, { review: "false_alarm" })}
      <td className="switch">
        <Switch check={check} />
      </td>
    </>
  );
}

function Progress({ check }: { check: LearnedCheck }): ReactNode {
  const { state, callsSeen, callsNeeded, written, offered, off } = check;
  if (written) return <Badge>Has a written contract</Badge>;
  if (state === "learned" && offered) return <Badge tone="info">Worth adopting</Badge>;
  if (state === "learned") return <Badge tone={off ? "plain" : "good"}>Learned</Badge>;
  return (
    <>
      {state === "changed" && <Badge tone="warn">Changed</Badge>}{" "}
      <progress value={callsSeen} max={callsNeeded} aria-hidden /> {callsSeen} of {callsNeeded} calls seen
    </>
  );
}

function SaveButton({ check: { agent, tool, file } }: { check: LearnedCheck }): ReactNode {
  return (
    <DownloadButton url={apiUrl("/learned-contract", { agent, tool })} name={file}>
      Save as a rule file
    </DownloadButton>
  );
}

function Contract({ check }: { check: LearnedCheck }): ReactNode {
  const self = useRef<HTMLDivElement>(null);
  useEffect(() => void self.current?.scrollIntoView({ block: "nearest" }), []);
  return (
    <div ref={self} className="stack">
      {check.change && (
        <p>
          {check.change} This was noticed <When time={check.changedAt ?? null} />.
        </p>
      )}
      {check.yaml ? (
        <>
          <pre>{check.yaml}</pre>
          <div className="cluster">
            <SaveButton check={check} />
            <span className="muted">In your rules folder, it fails a run that breaks it, and pages.</span>
          </div>
        </>
      ) : (
        <p className="muted">
          It has no contract until {check.callsNeeded} successful calls have been seen that nothing was wrong with.
        </p>
      )}
    </div>
  );
}

function LearnedRows({ check, from }: { check: LearnedCheck; from: string }): ReactNode {
  const [query, setQuery] = useQuery();
  const { id, agent } = check;
  const open = query.rule === id && (query.agent ?? agent) === agent;
  return (
    <>
      <tr className={open ? "chosen" : undefined}>
        <td className="fill">
          <Expander
            name={id}
            open={open}
            onToggle={() => setQuery(open ? { rule: null, agent: null } : { rule: id, agent })}
          />
        </td>
        <td>
          <span className="clip narrow">{agent}</span>
        </td>
        <td className="nowrap">
          {check.off && <Badge>Off</Badge>} <Progress check={check} />
        </td>
        <CountCells check={check} filter={{ agent, from }} />
      </tr>
      {open && (
        <tr className="opened">
          <td colSpan={LEARNED.length}>
            <Contract check={check} />
          </td>
        </tr>
      )}
    </>
  );
}

function Checks({ stock, learned, from }: ChecksReply): ReactNode {
  const [query] = useQuery();
  const done = learned.filter(({ state }) => state === "learned").length;
  return (
    <>
      {learned
        .filter(({ offered }) => offered)
        .map((check) => (
          <Notice key={`${check.agent} ${check.id}`} tone="info">
            <span className="cluster">
              Reviewers confirmed {plural(check.confirmed, "hit")} of {check.id} for {check.agent}. As a written rule,
              it would fail such runs and page.
              <span className="end">
                <SaveButton check={check} />
              </span>
            </span>
          </Notice>
        ))}
      <Card
        title="Learned contracts"
        aside={learned.length > 0 && `${done} of ${plural(learned.length, "tool")} learned`}
      >
        {learned.length === 0 ? (
          <Empty icon={GraduationCap} title="No tool has been seen yet">
            Learning starts with the first run that ends on a watched database.
          </Empty>
        ) : (
          <Table headings={LEARNED}>
            {learned.map((check) => (
              <LearnedRows key={`${check.agent} ${check.id}`} check={check} from={from} />
            ))}
          </Table>
        )}
      </Card>
      <Card title="Stock checks" aside="They warn, and never fail a run">
        <Table headings={["Check", ...COUNTS]}>
          {stock.map((check) => (
            <tr key={check.id} className={query.rule === check.id ? "chosen" : undefined}>
              <td className="fill">
                {check.id} {check.off && <Badge>Off</Badge>}
                <small className="block">{check.text}</small>
              </td>
              <CountCells check={check} filter={{ from }} />
            </tr>
          ))}
        </Table>
      </Card>
    </>
  );
}

export function ChecksWithoutRules({ days }: { days: string }): ReactNode {
  const checks = useApi<ChecksReply>(apiUrl("/checks", { days }), REFRESH_MS);
  return (
    <Loaded source={checks}>
      {(data) =>
        data.enabled ? (
          <Checks {...data} />
        ) : (
          <Notice tone="info">
            Stock and learned checks are turned off by <code>checks.enabled</code> in the settings.
          </Notice>
        )
      }
    </Loaded>
  );
}
