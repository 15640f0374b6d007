import type { RunsContext } from "../../runs/context.js";
import { type CaseCheck, checkCases } from "../cases/check.js";
import { type CanaryResult, summaryOf } from "../history/schema.js";
import type { Conclusion } from "../replay/summary.js";
import type { CanaryOutcome } from "./sql.js";

/** The domain under which the history lists canary cases. */
const CASES = "production";
const CASE_OUTCOMES = { agrees: "pass", disagrees: "fail", unknown: "error" } as const;
const MAX_NAMED = 5;

/** Checks the canary cases, and adds what it finds to the outcome of a night's replay. */
export async function withCases(
  replayed: CanaryOutcome,
  runs: RunsContext,
  signal?: AbortSignal,
): Promise<CanaryOutcome> {
  const checks = await checkCases(runs, signal);
  if (checks.length === 0) return replayed;
  const results = [...replayed.results, ...checks.map(resultOf)];
  return { ...replayed, ...conclude(replayed, checks), results, summary: summaryOf(results) };
}

function resultOf(check: CaseCheck): CanaryResult {
  const lacking = check.outcome === "unknown" ? " A rule needs rows that the case lacks." : "";
  return {
    task: check.name,
    domain: CASES,
    label: "reviewed run",
    outcome: CASE_OUTCOMES[check.outcome],
    realDate: false,
    runId: null,
    detail: check.outcome === "agrees" ? "" : check.summary + lacking,
  };
}

/** A stage of the replay that is red comes first, since the rules are only as good as the monitor. */
function conclude(replayed: Conclusion, checks: CaseCheck[]): Conclusion {
  const [agreeing, disagreeing, unknown] = (["agrees", "disagrees", "unknown"] as const).map((outcome) =>
    checks.filter((check) => check.outcome === outcome),
  ) as [CaseCheck[], CaseCheck[], CaseCheck[]];
  const names = (some: CaseCheck[]): string =>
    some
      .slice(0, MAX_NAMED)
      .map((one) => one.name)
      .join(", ") + (some.length > MAX_NAMED ? ` and ${some.length - MAX_NAMED} more` : "");
  const lacking = unknown.length > 0 ? ` Not known, for want of rows: ${names(unknown)}.` : "";
  const counts = `The rules agree with ${agreeing.length} of ${checks.length} reviewed runs.${lacking}`;
  if (replayed.stage || disagreeing.length === 0) return { ...replayed, message: `${replayed.message} ${counts}` };
  const why = `the rules disagree with the review of ${names(disagreeing)}. ${disagreeing[0]?.summary}`;
  return { stage: "rules", message: `Red at stage "rules": ${why} ${counts}` };
}
