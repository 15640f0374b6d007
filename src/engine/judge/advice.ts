import type { VerifyReply } from "../../model/requests.js";
import { type Finding, type FindingKind, failsRun } from "../../model/verdict.js";
import { collapse } from "./wording.js";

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
  return [
    "Do not tell the user that the work is done. The database shows:",
    ...listed(collapse(findings.filter(failsRun), ({ kind, message }) => `${message} ${NEXT_STEP[kind]}`)),
    "Put this right and check again. If you cannot, hand over to a person and tell the user so.",
  ].join("\n");
}

/** What it means for the agent that the gate stopped its call: for these findings, or else for these reasons. */
export function gateAdvice(tool: string, findings: Finding[], reasons: string[]): string {
  if (findings.length === 0) {
    return [
      `The call of ${tool} could not be checked, so it was rolled back and nothing was changed.`,
      ...listed(reasons),
      "You may try once more. If that fails too, tell the user that it was not done.",
    ].join("\n");
  }
  return [
    `The call of ${tool} was blocked and rolled back, so nothing was changed. Its changes broke these rules:`,
    ...listed(collapse(findings, ({ message }) => message)),
    "If other arguments would put this right, call it again with those. If not, tell the user that it was not done.",
  ].join("\n");
}

function listed(lines: string[]): string[] {
  const more = lines.length - MAX_LISTED;
  return [...lines.slice(0, MAX_LISTED), ...(more > 0 ? [`and ${more} more.`] : [])].map((line) => `- ${line}`);
}
