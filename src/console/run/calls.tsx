import { ChevronDown, Wrench } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import type { Json } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import type { RunChange } from "../../model/change.js";
import { placeFindings } from "../../model/finding-places.js";
import type { Message } from "../../model/message.js";
import type { Finding } from "../../model/verdict.js";
import type { RunDetail } from "../../runs/replies.js";
import { duration, isRecord, keyText, plural } from "../lib/format.js";
import { Badge } from "../ui/badges.js";
import { Card } from "../ui/page.js";
import { Empty } from "../ui/states.js";
import { Fields, LongText, RowName } from "../ui/values.js";
import { ChangeDiff, isMild } from "./change.js";
import { DueCells } from "./due.js";
import { CallBadges, GateNote, isNotable, wasStopped } from "./gate.js";
import { MessageItem } from "./messages.js";
import { usePager } from "./pager.js";

const CALLS_PER_PAGE = 50;
const CHANGES_PER_PAGE = 10;
const GIST_LENGTH = 120;

/** A call with what it wrote. Writes that belong to no known call make a step of their own. */
interface Step {
  call: Call | undefined;
  number: number;
  writes: { change: RunChange; findings: Finding[] }[];
  /** The call's findings that are about no change. */
  unplaced: Finding[];
}

function stepsOf({ calls, changes, findings }: RunDetail): Step[] {
  const places = placeFindings(findings, changes);
  const writes = new Map(changes.map((change) => [change, { change, findings: [] as Finding[] }]));
  for (const [finding, change] of places) writes.get(change)?.findings.push(finding);
  const steps = new Map<string | null, Step>(
    calls.map((call, index) => [call.id, { call, number: index + 1, writes: [], unplaced: [] }]),
  );
  const stray: Step = { call: undefined, number: 0, writes: [], unplaced: [] };
  for (const write of writes.values()) (steps.get(write.change.call) ?? stray).writes.push(write);
  for (const finding of findings) if (!places.has(finding)) steps.get(finding.call)?.unplaced.push(finding);
  return [...steps.values(), ...(stray.writes.length > 0 ? [stray] : [])];
}

/** Each message stands after the calls that were made before it. Writes with no known call come last. */
function inOrder(steps: Step[], messages: Message[]): (Step | (Message & { place: number }))[] {
  const rank = (item: Step | Message): number =>
    "writes" in item ? item.number || Number.MAX_VALUE : item.afterCalls + 0.5;
  return [...steps, ...messages.map((message, place) => ({ ...message, place }))].sort((a, b) => rank(a) - rank(b));
}

const listsChanges = ({ changes, findings }: RunDetail): boolean =>
  changes.length > 0 || !findings.some(({ rule }) => rule === "builtin.too-large");

const findingsIn = (step: Step): Finding[] => [...step.unplaced, ...step.writes.flatMap(({ findings }) => findings)];

function Part({ label, value, hidden }: { label: string; value: Json | undefined; hidden?: string }): ReactNode {
  return (
    <div>
      <h4>{label}</h4>
      {value === undefined ? (
        <span className="muted">Not recorded{hidden && `: ${hidden}`}</span>
      ) : (
        <Fields value={value} />
      )}
    </div>
  );
}

/** A call that went well and wrote nothing starts folded, which keeps the writes in sight. */
function CallDetails({ call, step, run }: { call: Call; step: Step; run: RunDetail }): ReactNode {
  const unchecked = run.uncheckedCalls.includes(call.id);
  const listed = listsChanges(run);
  const { writes, unplaced } = step;
  return (
    <details className="call" open={!call.ok || writes.length > 0 || unplaced.length > 0}>
      <summary>
        <h3 className="mono">{call.tool}</h3>
        <CallBadges call={call} />
        {unchecked && <Badge tone="warn">Not checked</Badge>}
        <code className="gist clip muted">{isRecord(call.args) && keyText(call.args).slice(0, GIST_LENGTH)}</code>
        <small className="end nowrap">
          {listed &&
            `${writes.length === 0 ? (wasStopped(call) ? "rolled back" : "no write seen") : plural(writes.length, "write")} · `}
          {duration(call.endMs - call.startMs)}
        </small>
        <ChevronDown size={14} />
      </summary>
      <div className="exchange">
        <Part label="Arguments" value={call.args} hidden={call.hidden?.args} />
        <Part
          label={call.ok ? "Result" : wasStopped(call) ? "What the agent was told" : "Error"}
          value={call.ok ? call.result : call.error}
          hidden={call.hidden?.result}
        />
      </div>
    </details>
  );
}

function StepItem({ step, run }: { step: Step; run: RunDetail }): ReactNode {
  const { call } = step;
  const findings = findingsIn(step);
  const [writes, writePager] = usePager(step.writes, CHANGES_PER_PAGE, "change", (write) => write.findings.length > 0);
  const [unplaced, unplacedPager] = usePager(step.unplaced, CHANGES_PER_PAGE, "finding");
  return (
    <li className="step">
      <span className={`marker ${findings.length === 0 ? "" : findings.every(isMild) ? "warn" : "bad"}`}>
        {call ? step.number : "?"}
      </span>
      <div className="stack">
        {call ? <CallDetails call={call} step={step} run={run} /> : <h3>Writes with no known call</h3>}
        {call && <GateNote call={call} scope={run.scope} />}
        {writePager}
        {writes.map(([place, write]) => (
          <ChangeDiff key={place} {...write} scope={run.scope} />
        ))}
        {unplacedPager}
        {unplaced.map(([place, finding]) => (
          <div key={place} className={`change absent ${isMild(finding) ? "warn" : "bad"}`}>
            {finding.table && (
              <header>
                <span className="op">{finding.kind === "missing_effect" ? "missing" : "differs"}</span>
                <RowName table={finding.table} rowKey={finding.key} scope={run.scope} />
              </header>
            )}
            <p>
              <LongText text={finding.message} />
            </p>
            <DueCells finding={finding} />
          </div>
        ))}
      </div>
    </li>
  );
}

export function Calls({ run }: { run: RunDetail }): ReactNode {
  const steps = useMemo(() => stepsOf(run), [run]);
  const { calls, messages } = run;
  const items = useMemo(() => inOrder(steps, messages), [steps, messages]);
  const talks = messages.length > 0;
  const [shown, pager] = usePager(
    items,
    CALLS_PER_PAGE,
    talks ? "step" : "call",
    (item) => "writes" in item && (findingsIn(item).length > 0 || isNotable(item.call)),
  );
  return (
    <Card
      title={talks ? "Conversation and calls, in order" : "Calls, in order"}
      aside={`${plural(calls.length, "call")} · ${listsChanges(run) ? plural(run.changes.length, "row change") : "too many row changes to list"}`}
    >
      {run.messagesCut && <p className="pad muted">Some of the conversation was over a limit, and is missing.</p>}
      {items.length === 0 && <Empty icon={Wrench} title="No tool call was seen" />}
      {pager}
      <ol className="list">
        {shown.map(([, item]) =>
          "writes" in item ? (
            <StepItem key={item.number} step={item} run={run} />
          ) : (
            <MessageItem key={`said ${item.place}`} message={item} />
          ),
        )}
      </ol>
    </Card>
  );
}
