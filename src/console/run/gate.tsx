// What the gate did with a call, on the run's page.
import type { ReactNode } from "react";
import type { Call, GateOutcome } from "../../model/call.js";
import { Badge, type Tone } from "../ui/badges.js";
import { LongText, RowName } from "../ui/values.js";
import { usePager } from "./pager.js";

const FINDINGS_PER_PAGE = 10;

const STOPS: Record<GateOutcome["outcome"], [Tone, string]> = {
  allowed: ["bad", "Error"],
  blocked: ["warn", "Blocked"],
  declined: ["warn", "Declined"],
  waiting: ["info", "Asked for approval"],
  inconclusive: ["warn", "Refused, unjudged"],
};

/** As the engine has it, whose modules do not load in a browser. */
export const wasStopped = ({ ok, gate }: Call): boolean => !ok && gate !== undefined && gate.outcome !== "allowed";

export const isNotable = (call: Call | undefined): boolean =>
  call?.gate !== undefined && (wasStopped(call) || Boolean(call.gate.findings?.length || call.gate.approval));

export function CallBadges({ call: { ok, paused, gate } }: { call: Call }): ReactNode {
  if (!ok) {
    const [tone, label] = paused && !gate ? (["info", "Paused"] as const) : STOPS[gate?.outcome ?? "allowed"];
    return <Badge tone={tone}>{label}</Badge>;
  }
  return (
    <>
      <Badge tone="good">OK</Badge>
      {gate?.outcome === "inconclusive" && <Badge tone="warn">Let through, unjudged</Badge>}
      {Boolean(gate?.findings?.length) && <Badge tone="warn">Would be blocked</Badge>}
      {gate?.approval && <Badge tone="info">Approved</Badge>}
    </>
  );
}

export function GateNote({ call: { ok, gate }, scope }: { call: Call; scope: string }): ReactNode {
  const [findings, pager] = usePager(gate?.findings ?? [], FINDINGS_PER_PAGE, "finding");
  return (
    <>
      {pager}
      {findings.map(([place, { table, key, rule, message }]) => (
        <div key={place} className="change absent warn">
          <header>
            <span className="op">{ok ? "would block" : "blocked"}</span>
            {table && <RowName table={table} rowKey={key} scope={scope} />}
            <small className="end">{rule}</small>
          </header>
          <p>
            <LongText text={message} />
          </p>
        </div>
      ))}
      {gate?.approval && (
        <a href={`/approvals/${encodeURIComponent(gate.approval)}`}>See the change that was put up for approval</a>
      )}
    </>
  );
}
