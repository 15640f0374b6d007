import type { ReactNode } from "react";
import type { Outcome, Severity } from "../../model/verdict.js";
import type { Decision } from "../../runs/replies.js";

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

export function ReviewBadge({ decision }: { decision: Decision | null }): ReactNode {
  return decision && <Badge tone={decision === "false_alarm" ? "plain" : "info"}>{DECISION_NAMES[decision]}</Badge>;
}

export function SeverityBadge({ severity }: { severity: Severity }): ReactNode {
  return <Badge tone={({ critical: "bad", error: "plain", warning: "warn" } as const)[severity]}>{severity}</Badge>;
}
