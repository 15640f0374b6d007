// Judges one call before its changes are committed.
import { groupBy } from "../../lib/group.js";
import type { Call } from "../../model/call.js";
import type { Evidence, LookupRequest } from "../../model/evidence.js";
import type { Finding } from "../../model/verdict.js";
import { namesColumn } from "../rules/column-path.js";
import type { CompiledCheck } from "../rules/compile-checks.js";
import type { RuleLabel } from "../rules/labels.js";
import type { RuleSet } from "../rules/rule-set.js";
import { gateAdvice } from "./advice.js";
import { type ApprovalRequest, findApprovals } from "./approvals.js";
import { judgeBuiltIns } from "./built-ins.js";
import { judgeContracts } from "./contracts.js";
import { nameDueValues } from "./due-values.js";
import type { Evaluation } from "./evaluation.js";
import { evaluationOf, reportGaps } from "./judge.js";
import { listFindings } from "./listing.js";
import type { Answer } from "./lookups.js";
import { hasEffect, type NetChange } from "./net-changes.js";
import { judgePolicy } from "./policies.js";

export { classifyError, type ErrorClass } from "./error-class.js";

export interface GateOptions {
  /** Tries every policy that does not block as if it said `block: shadow`. */
  everyPolicy?: boolean;
  /** The run made calls that the evidence lacks, so a rule that reads the run's calls or changes cannot be judged. */
  resumed?: boolean;
}

export interface CallJudged {
  outcome: "allow" | "block" | "inconclusive";
  /** What blocks it. */
  findings: Finding[];
  /** What rules on trial would have blocked it for. */
  wouldBlock: Finding[];
  /** Unless this is empty, the call must not commit without a person's consent, whatever the outcome. */
  approvals: ApprovalRequest[];
  /** What rules on trial would have asked. */
  wouldAsk: ApprovalRequest[];
  /** Why a rule that can block could not be judged. */
  reasons: string[];
  /** Lookups that the evidence lacks. Add them and judge again. */
  needs: LookupRequest[];
  /** Worded for a model. Empty where the call is allowed. */
  message: string;
}

/**
 * Pure. The evidence has the run so far: the call, as one that succeeded, with its uncommitted changes, and what came
 * before it. A lookup at the `end` sees those changes too.
 */
export function judgeCall(
  evidence: Evidence,
  callId: string,
  rules: RuleSet,
  answer?: Answer,
  { everyPolicy = false, resumed = false }: GateOptions = {},
): CallJudged {
  const call = evidence.calls.find(({ id }) => id === callId);
  // All that the call has written is at hand, and policies are to see the run as if it ended here.
  const run = { ...evidence.run, ending: "signalled" as const };
  const coverage = { ...evidence.coverage, seenThroughMs: call?.endMs ?? 0 };
  const evaluation = evaluationOf({ ...evidence, run, coverage }, rules, answer);
  const { report, world } = evaluation;
  evaluation.gated = call;
  evaluation.resumed = resumed;
  if (!call) report.reasons.add(`The evidence has no call ${callId}.`);
  if (evidence.changeCounts) report.reasons.add("The run is too large to judge.");
  reportGaps(evaluation);
  const gaps = [...report.reasons];
  const isReadable = call !== undefined && !evaluation.tooLarge && !evidence.changeCounts;
  const breaches = isReadable ? findBreaches(evaluation, call, everyPolicy) : [];
  const asked = call ? findApprovals(evaluation, call, isReadable) : [];
  nameDueValues(evaluation);

  const blocks = (about: Finding | string): RuleLabel["block"] => report.labels.get(about)?.block;
  const findings = listFindings(breaches.filter((finding) => blocks(finding) === true));
  const reasons = [...gaps, ...[...report.reasons].filter((reason) => blocks(reason) === true)];
  const outcome = findings.length > 0 ? "block" : reasons.length > 0 ? "inconclusive" : "allow";
  const requests = (shadow: boolean): ApprovalRequest[] =>
    asked.filter((entry) => entry.shadow === shadow).map(({ rule, message }) => ({ rule, message }));
  return {
    outcome,
    findings,
    wouldBlock: listFindings(breaches.filter((finding) => blocks(finding) !== true)),
    approvals: requests(false),
    wouldAsk: requests(true),
    reasons,
    needs: world.lookups.needs,
    message: outcome === "allow" ? "" : gateAdvice(call?.tool ?? "the tool", findings, reasons),
  };
}

/** A run as the gate would have seen it at one of its calls. Its lookups at the `end` were of a later time. */
export function evidenceAt(evidence: Evidence, callId: string): Evidence {
  const calls = evidence.calls.slice(0, evidence.calls.findIndex(({ id }) => id === callId) + 1);
  const made = new Set<string | null>(calls.map(({ id }) => id));
  const { reply: _reply, missingCalls: _missing, ...run } = evidence.run;
  return {
    ...evidence,
    run: { ...run, ending: "open", failed: false, endMs: calls.at(-1)?.endMs ?? run.startMs },
    calls,
    changes: evidence.changes.filter(({ call }) => made.has(call)),
    lookups: evidence.lookups.filter(({ at }) => at === "start"),
    messages: evidence.messages?.filter(({ afterCalls }) => afterCalls < calls.length),
  };
}

/** The findings that block the call, or would. */
function findBreaches(evaluation: Evaluation, call: Call, everyPolicy: boolean): Finding[] {
  const { report } = evaluation;
  judgeBuiltIns(evaluation, judgeContracts(evaluation));
  const ofContracts = report.findings.filter(
    (finding) => finding.call === call.id && !finding.mended && report.labels.get(finding)?.block,
  );
  return [...ofContracts, ...findPolicyBreaches(evaluation, call, everyPolicy)];
}

/** The run is not over, so a policy blocks only for what this very call wrote, and never for what is still to do. */
function findPolicyBreaches(evaluation: Evaluation, call: Call, everyPolicy: boolean): Finding[] {
  const { report, net, rules } = evaluation;
  const own = evaluation.netOfCall(call).filter(hasEffect);
  if (own.length === 0) return [];
  const rows = own.flatMap(({ id }) => net.get(id) ?? []).filter(hasEffect);
  const byTable = groupBy(rows, ({ table }) => table);
  const tried = new Map<string, CompiledCheck>();
  const start = report.findings.length;
  for (const policy of rules.policies) {
    const checks = policy.checks.filter(
      ({ rule, kind, hasSubject }) => (rule.block || everyPolicy) && hasSubject && kind !== "missing_effect",
    );
    for (const check of checks) tried.set(check.rule.id, check);
    for (const alike of groupBy(checks, ({ rule }) => rule.block === true).values())
      judgePolicy(evaluation, policy, alike, byTable);
  }
  const ownByKey = new Map(own.map((change) => [JSON.stringify([change.table, change.key]), change]));
  return report.findings.slice(start).filter((finding) => {
    if (finding.call !== call.id) return false;
    if (finding.key === null) return true;
    const change = ownByKey.get(JSON.stringify([finding.table, finding.key]));
    return change !== undefined && wroteCause(change, finding, tried.get(finding.rule) as CompiledCheck);
  });
}

/** A finding that names no column is about those that its check reads, or else about the whole row. */
function wroteCause({ table, op, changed }: NetChange, { column }: Finding, { mentions }: CompiledCheck): boolean {
  if (op !== "update") return true;
  if (column !== null) return changed.includes(column);
  const read = mentions.flatMap((mention) => ("table" in mention && mention.table === table && mention.column) || []);
  return read.length === 0 || read.some((written) => changed.some((name) => namesColumn(written, name)));
}
