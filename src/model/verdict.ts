import { z } from "zod";
import { Evidence } from "./evidence.js";
import { Finding } from "./finding.js";
import type { Scope } from "./scope.js";

export { Finding, FindingKind, failsRun, Severity } from "./finding.js";

/** Its finding fails no run, and pages all the same: nothing else has looked at that run. */
export const TOO_LARGE_RULE = "builtin.too-large";

export const Outcome = z.enum(["pending", "pass", "fail", "inconclusive", "unchecked"]);
export type Outcome = z.infer<typeof Outcome>;

export const Verdict = z.object({
  verdict: Outcome,
  /** A fail in a run that ended cleanly, with no final tool error. */
  silent: z.boolean(),
  findings: z.array(Finding),
  /** What could not be judged, and why. Any reason keeps a run from passing. */
  reasons: z.array(z.string()),
  /** Limits of this verdict, such as an end that was assumed. */
  notes: z.array(z.string()),
  /** Ids of the calls that nothing checked. */
  uncheckedCalls: z.array(z.string()),
  /** Rules that threw or ran too long. */
  brokenRules: z.array(z.object({ rule: z.string(), error: z.string() })),
  /** When a `within` window closes, and the run is to be judged again. */
  recheckAtMs: z.number().optional(),
  rulesVersion: z.string(),
  judgeVersion: z.string(),
});
export type Verdict = z.infer<typeof Verdict>;

/** A verdict as stored: the payload of a `verdict` audit entry. */
export const Judgement = z.object({ revision: z.number(), verdict: Verdict, evidence: Evidence });
export type Judgement = z.infer<typeof Judgement>;

/** A new revision of a run's verdict. */
export interface VerdictEvent {
  runPk: number;
  runId: string;
  scope: Scope;
  agent: string;
  agentVersion?: string;
  /** The schema that the run's tables live in, where that is not `public`. */
  schema?: string;
  /** The tools that the run called. */
  tools?: string[];
  /** The ids of the rules that applied. Given once for a run, when it has nothing left to wait for. */
  applied?: string[];
  /** What the verdict rests on, and the tools that the run had on offer. Absent where history was judged again. */
  evidence?: Evidence;
  offers?: string[];
  /** By outcome, the calls that the gate stopped or would have, less those that an earlier revision had. */
  gated?: Record<string, number>;
  traceIds: string[];
  revision: number;
  previous: Outcome;
  verdict: Verdict;
  /** History was judged again, with no new evidence. That may clear an incident, and never pages. */
  rejudged: boolean;
}
