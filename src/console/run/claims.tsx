import { Database, MessageSquareText } from "lucide-react";
import type { ReactNode } from "react";
import type { RunDetail } from "../../runs/replies.js";
import { plural, sentence } from "../lib/format.js";
import { Card } from "../ui/page.js";
import { Notice } from "../ui/states.js";
import { LongText } from "../ui/values.js";
import { FindingList } from "./findings.js";
import { wasStopped } from "./gate.js";

function callsText({ calls }: RunDetail): string {
  const stopped = calls.filter(wasStopped).length;
  const paused = calls.filter((call) => call.paused && !wasStopped(call)).length;
  const failed = calls.filter(({ ok }) => !ok).length - stopped - paused;
  if (calls.length === 0) return "No tool call was seen.";
  const of = `of ${plural(calls.length, "tool call")}`;
  const exceptions = [
    failed > 0 && `${failed} ${of} returned an error.`,
    stopped > 0 && `The gate rolled back ${stopped} ${of}.`,
    paused > 0 && `${paused} ${of} paused.`,
  ].filter(Boolean);
  if (exceptions.length > 0) return exceptions.join(" ");
  return calls.length === 1
    ? "Its one tool call returned OK."
    : `All ${plural(calls.length, "tool call")} returned OK.`;
}

function databaseText({ verdict, changes }: RunDetail): string {
  const changed = plural(changes.length, "row change");
  if (verdict === "pending") return `${changed} so far. The run has no verdict yet.`;
  if (verdict === "unchecked")
    return `${changed}. No rule covers this run as a whole, so nothing says that it is right.`;
  return verdict === "pass"
    ? `${changed}, and no rule is broken.`
    : `${changed} seen. The evidence does not allow a verdict.`;
}

/** What the agent said, beside what the database shows. */
export function Claims({ run }: { run: RunDetail }): ReactNode {
  const reply = run.reply ?? run.messages.findLast(({ role }) => role === "assistant")?.text;
  return (
    <div className="claims">
      <Card
        title={
          <>
            <MessageSquareText size={15} /> What the agent said
          </>
        }
      >
        <div className="stack pad">
          {reply ? (
            <blockquote dir="auto">
              <LongText text={reply} limit={1200} />
            </blockquote>
          ) : (
            <p className="muted">Its spans hold no reply.</p>
          )}
          <p className="muted">{callsText(run)}</p>
        </div>
      </Card>
      <Card
        title={
          <>
            <Database size={15} /> What the database shows
          </>
        }
      >
        <FindingList findings={run.findings} scope={run.scope} />
        {(run.findings.length === 0 || run.reasons.length > 0) && (
          <div className="stack pad">
            {run.findings.length === 0 && <p>{databaseText(run)}</p>}
            {[...new Set(run.reasons)].map((reason) => (
              <Notice key={reason} tone="warn">
                {sentence(reason)}
              </Notice>
            ))}
          </div>
        )}
      </Card>
    </div>
  );
}
