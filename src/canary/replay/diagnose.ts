// Sets what the monitor made of a run against what it should have, and names the stage that is at fault.
import { type Finding, failsRun } from "../../model/verdict.js";
import type { RunDetail } from "../../runs/replies.js";
import type { Stage } from "../history/schema.js";
import type { Play } from "./plan.js";

export type Seen = Pick<RunDetail, "verdict" | "silent" | "findings" | "reasons" | "callCount" | "changeCount">;

export interface Problem {
  stage: Stage;
  message: string;
  /** The run got no verdict on all of its evidence. */
  lost: boolean;
}

export function diagnose({ run, offline, must }: Play, seen: Seen | undefined): Problem | undefined {
  const lost = (stage: Stage, message: string): Problem => ({ stage, message, lost: true });
  const wrong = (stage: Stage, message: string): Problem => ({ stage, message, lost: false });
  const changes = run.calls.reduce((count, call) => count + call.changes.length, 0);
  if (!seen) return lost("intake", "its spans were sent, and the monitor has no such run");
  if (seen.callCount < run.calls.length)
    return lost("intake", `${seen.callCount} of its ${run.calls.length} calls arrived`);
  if (seen.changeCount < changes) return lost("capture", `${seen.changeCount} of its ${changes} changes were captured`);
  if (seen.verdict === "pending") return lost("runs", "its calls and changes arrived, and no verdict came");

  const why = seen.findings.find(failsRun)?.message ?? seen.reasons[0];
  const said = why ? `: ${why}` : "";
  if (must === "fail" && seen.verdict === "pass") return wrong("judge", "a seeded fault passed");
  if (seen.verdict !== offline.verdict) {
    // With every call there, what is still missing is on the database's side: a gap, a lookup.
    const stage = seen.verdict === "inconclusive" ? "capture" : "judge";
    return wrong(stage, `the verdict is ${seen.verdict}, and ${offline.verdict} offline${said}`);
  }
  if (must && seen.verdict !== must)
    return wrong("judge", `it must ${must}, and the verdict is ${seen.verdict}${said}`);
  const [here, there] = [outline(seen.findings), outline(offline.findings)];
  return here === there ? undefined : wrong("judge", `its findings are [${here}], and offline [${there}]`);
}

/** Keys and values are left out, since a monitor may redact them. */
function outline(findings: Finding[]): string {
  const each = findings
    .filter(failsRun)
    .map(({ kind, rule, table, column }) => [rule, kind, table, column].filter(Boolean).join(" "));
  return [...new Set(each)].sort().join(", ");
}
