// How findings name their rules, the built-in ones included.

import type { Severity } from "../../model/verdict.js";
import { TOO_LARGE_RULE } from "../../model/verdict.js";

/** What a finding takes from its rule. */
export interface RuleLabel {
  id: string;
  severity: Severity;
  shadow?: boolean;
  runbook?: string;
}

export const FAILED_CALL: RuleLabel = { id: "builtin.write-by-failed-call", severity: "error" };
export const READ_ONLY: RuleLabel = { id: "builtin.write-by-read-only-tool", severity: "error" };
export const NO_CALL: RuleLabel = { id: "builtin.write-without-call", severity: "warning" };
export const TRUNCATE: RuleLabel = { id: "builtin.truncate", severity: "critical" };

export const TOO_LARGE: RuleLabel = { id: TOO_LARGE_RULE, severity: "warning" };

export const BUILT_INS = [
  { ...FAILED_CALL, text: "A call that reports an error must write nothing, unless its contract's onError allows it." },
  { ...READ_ONLY, text: "A tool that is declared read-only must write nothing." },
  { ...NO_CALL, text: "Every write of a run must belong to one of its tool calls." },
  { ...TRUNCATE, text: "A run must not truncate a table." },
  { ...TOO_LARGE, text: "A run that is too large to judge is inconclusive, and pages so that a person looks at it." },
];

export const EXPECTATION = {
  id: "expectation",
  severity: "error",
  text: "The run must make the changes that its expectation lists, and no others.",
} satisfies RuleLabel & { text: string };
