import type { VerifyReply } from "../../model/requests.js";
import { type Finding, type FindingKind, failsRun } from "../../model/verdict.js";

const MAX_LISTED = 10;

const NEXT_STEP: Record<FindingKind, string> = {
  wrong_value: "Correct it.",
  extra_effect: "Reverse it, if you have a tool that can.",
  missing_effect: "Read the record first, and make the change only if it is still missing.",
};

/** What a verdict means for the agent, worded for a model to act on. */
export function adviceFor({ verdict, findings, reasons }: Omit<VerifyReply, "advice">): string {
  if (verdict === "pass") return "The database matches the rules. You may tell the user that the work is done.";
  if (verdict === "unchecked")
    return "No rule covers all of this work, so it is not confirmed. Nothing wrong was found.";
  if (verdict === "inconclusive") {
    return [
      "The work could not be checked.",
      ...reasons.slice(0, MAX_LISTED),
      "Do not repeat a write because of this, and do not claim that the work was confirmed.",
    ].join(" ");
  }
  const failing = findings.filter(failsRun);
  const more = failing.length - MAX_LISTED;
  return [
    "Do not tell the user that the work is done. The database shows:",
    ...failing.slice(0, MAX_LISTED).map(lineFor),
    ...(more > 0 ? [`- and ${more} more.`] : []),
    "Put this right and check again. If you cannot, hand over to a person and tell the user so.",
  ].join("\n");
}

function lineFor({ kind, message }: Finding): string {
  return `- ${message} ${NEXT_STEP[kind]}`;
}
