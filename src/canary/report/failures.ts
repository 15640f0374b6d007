import type { Attempt } from "../live/attempt.js";

export const SIGNATURES = ["tool_usage", "wrong_state_update", "incomplete_resolution", "no_state_change"] as const;
export type Signature = (typeof SIGNATURES)[number];

/** The first rule that fits a failed attempt. Without its effects there is no telling. */
export function signatureOf({ calls, findings, wrote, official, effectsHidden }: Attempt): Signature | undefined {
  if (effectsHidden) return undefined;
  if (official?.pass) return "incomplete_resolution";
  const lastOfEachTool = new Map(calls.map(({ tool, ok }) => [tool, ok]));
  if ([...lastOfEachTool.values()].includes(false)) return "tool_usage";
  if (!wrote) return "no_state_change";
  const onlyMissing = findings.length > 0 && findings.every(({ kind }) => kind === "missing_effect");
  return onlyMissing ? "incomplete_resolution" : "wrong_state_update";
}

/** A failure that no error dashboard shows: the agent wrote, its last call was OK, and it ended by itself. */
export function isSilent({ wrote, calls, ending }: Attempt): boolean {
  return wrote && calls.at(-1)?.ok !== false && ending === "done";
}

/** Why an attempt did not pass, in a line. */
export function reasonOf(attempt: Attempt): string {
  if (attempt.outcome === "pass") return "";
  if (attempt.error) return `System error (${attempt.error.source}): ${attempt.error.message}`;
  if (attempt.ending === "cut-off") return "The model ran out of tokens in the middle of an answer.";
  if (attempt.ending === "refused") return "The model or its provider refused to answer.";
  if (attempt.effectsHidden) return `The reward is ${attempt.reward}. OpenEnv hides effects, so there are no findings.`;
  const rubric = attempt.rubrics.find(({ pass }) => !pass);
  const why = attempt.findings[0]?.message ?? (rubric ? `No to: ${rubric.question}` : "The benchmark's check failed.");
  return `${signatureOf(attempt)}: ${why}`;
}
