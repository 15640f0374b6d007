// How findings name their rules, the built-in ones included.

import type { Severity } from "../../model/verdict.js";
import { TOO_LARGE_RULE } from "../../model/verdict.js";

/** A check counts as what it stands in. */
export type RuleType = "builtin" | "contract" | "policy" | "approval";

/** What a finding takes from its rule. */
export interface RuleLabel {
  id: string;
  severity: Severity;
  shadow?: boolean;
  runbook?: string;
  /** Whether the gate stops a call that breaks it, or only says that it would. */
  block?: boolean | "shadow";
}

export const FAILED_CALL: RuleLabel = { id: "builtin.write-by-failed-call", severity: "error" };
export const READ_ONLY: RuleLabel = { id: "builtin.write-by-read-only-tool", severity: "error", block: true };
export const NO_CALL: RuleLabel = { id: "builtin.write-without-call", severity: "warning" };
export const TRUNCATE: RuleLabel = { id: "builtin.truncate", severity: "critical", block: true };

export const TOO_LARGE: RuleLabel = { id: TOO_LARGE_RULE, severity: "warning" };

/** By their names under `builtins`, where a rule file can raise them. */
export const ERROR_RULES = {
  "final-error-retried": { id: "builtin.final-error-retried", severity: "warning" },
  "retry-loop": { id: "builtin.retry-loop", severity: "warning" },
  "error-dropped": { id: "builtin.error-dropped", severity: "warning" },
} satisfies Record<string, RuleLabel>;

export const BUILT_INS = [
  { ...FAILED_CALL, text: "A call that reports an error must write nothing, unless its contract's onError allows it." },
  { ...READ_ONLY, text: "A tool that is declared read-only must write nothing." },
  { ...NO_CALL, text: "Every write of a run must belong to one of its tool calls." },
  { ...TRUNCATE, text: "A run must not truncate a table." },
  { ...TOO_LARGE, text: "A run that is too large to judge is inconclusive, and pages so that a person looks at it." },
  { ...ERROR_RULES["final-error-retried"], text: "A call that met a final error must not be made again as it was." },
  { ...ERROR_RULES["retry-loop"], text: "A call must not fail over and over with the same arguments." },
  { ...ERROR_RULES["error-dropped"], text: "A reply must not claim success after a recoverable error was left alone." },
];

export const EXPECTATION = {
  id: "expectation",
  severity: "error",
  text: "The run must make the changes that its expectation lists, and no others.",
} satisfies RuleLabel & { text: string };
