// Which rules ask for a person's consent to a call.
import { messageOf } from "../../lib/errors.js";
import type { Call } from "../../model/call.js";
import { NotKnown } from "../cel/halt.js";
import type { Frame } from "../cel/scope.js";
import type { CompiledApproval } from "../rules/compile-approvals.js";
import { wordTemplate } from "./checks.js";
import type { Evaluation } from "./evaluation.js";
import { hasEffect, type NetChange } from "./net-changes.js";
import { nameRow, PAST, plural } from "./wording.js";

export interface ApprovalRequest {
  rule: string;
  /** Why, for the approver. */
  message: string;
}

/** Approvals never fail open, so a rule that cannot be judged asks. `isReadable` is false of a run too large to read. */
export function findApprovals(
  evaluation: Evaluation,
  call: Call,
  isReadable: boolean,
): (ApprovalRequest & { shadow: boolean })[] {
  return evaluation.rules.approvals.flatMap((approval) => {
    const { rule, tools } = approval;
    if (tools.length > 0 && !tools.includes(call.tool)) return [];
    const message = isReadable ? whyAsked(evaluation, approval, call) : cannotTell("the run is too large to judge");
    return message === undefined ? [] : [{ rule: rule.id, message, shadow: rule.shadow === true }];
  });
}

function whyAsked(evaluation: Evaluation, approval: CompiledApproval, call: Call): string | undefined {
  const { world, drift } = evaluation;
  const { rows, scope, message } = approval;
  const ofCall = evaluation.frame.enter(approval.ofCall, world.viewCall(call));
  const written = evaluation.netOfCall(call).filter(hasEffect);
  const subjects: { frame: Frame; change?: NetChange }[] = rows
    ? written
        .filter(({ table, op }) => rows.ops.includes(op) && rows.isTable(table))
        .filter((change) => rows.table !== undefined || evaluation.matters(change))
        .map((change) => ({ frame: ofCall.enter(scope, world.viewChange(change)), change }))
    : [{ frame: ofCall.enter(scope) }];
  // A lost table may be any that the call wrote.
  const lostTable = written.length > 0 && rows?.table !== undefined ? drift.ofTable(rows.table) : undefined;
  let doubt = lostTable ?? (subjects.length > 0 ? drift.of(approval.mentions) : undefined);
  const asking = subjects.filter(({ frame }) => {
    world.renewBudget();
    try {
      return approval.applies(frame);
    } catch (error) {
      doubt ??= error instanceof NotKnown ? error.why : `the rule broke: ${messageOf(error)}`;
      return false;
    }
  });
  const [first] = asking;
  if (!first) return doubt && cannotTell(doubt);
  const { change, frame } = first;
  const what = change
    ? `${PAST[change.op]} ${nameRow(evaluation.tables.shortName(change.table), change.key)}`
    : undefined;
  const lead = message ? wordTemplate(evaluation, message, frame) : `${call.tool} ${what ?? "needs approval"}`;
  return `${lead.replace(/\.$/, "")}${asking.length > 1 ? ` (and ${plural(asking.length - 1, "more row")})` : ""}.`;
}

function cannotTell(why: string): string {
  return `Whether this call needs approval cannot be told: ${why}.`;
}
