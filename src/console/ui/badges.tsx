import type { ReactNode } from "react";
import type { Outcome, Severity } from "../../model/verdict.js";
import type { Decision, RunSummary } from "../../runs/replies.js";

export type Tone = "bad" | "warn" | "good" | "info" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

const VERDICTS: Record<Outcome, [Tone, string]> = {
  pending: ["info", "Pending"],
  pass: ["good", "Pass"],
  fail: ["bad", "Fail"],
  inconclusive: ["warn", "Inconclusive"],
  unchecked: ["plain", "Unchecked"],
};

export function VerdictBadge({ verdict, silent }: { verdict: Outcome | null; silent?: boolean }): ReactNode {
  const [tone, label] = verdict ? VERDICTS[verdict] : (["plain", "Not kept"] as const);
  return <Badge tone={tone}>{silent ? "Silent fail" : label}</Badge>;
}

export const DECISION_NAMES: Record<Decision, string> = {
  confirmed: "Confirmed",
  false_alarm: "False alarm",
  fixed: "Fixed",
};

/** A spot check raised no alarm, so there is none to confirm or to call false. */
export const SPOT_CHECK_NAMES: Record<Decision, string> = { confirmed: "Wrong", false_alarm: "Right", fixed: "Fixed" };

export function ReviewBadge({ decision, spotCheck }: { decision: Decision | null; spotCheck?: boolean }): ReactNode {
  const names = spotCheck ? SPOT_CHECK_NAMES : DECISION_NAMES;
  return decision && <Badge tone={decision === "false_alarm" ? "plain" : "info"}>{names[decision]}</Badge>;
}

/** Why a run that has not failed is worth a look. */
export function FlagBadge({ run }: { run: Pick<RunSummary, "suspect" | "spotCheck"> }): ReactNode {
  if (run.suspect) return <Badge tone="warn">Suspect</Badge>;
  return run.spotCheck && <Badge tone="info">Spot check</Badge>;
}

export function SeverityBadge({ severity }: { severity: Severity }): ReactNode {
  return <Badge tone={({ critical: "bad", error: "plain", warning: "warn" } as const)[severity]}>{severity}</Badge>;
}
