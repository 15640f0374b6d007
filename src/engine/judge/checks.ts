import type { Json } from "../../lib/json.js";
import { sameItems } from "../cel/equality.js";
import { fieldOf, weigh } from "../cel/operands.js";
import type { Expression, Frame } from "../cel/scope.js";
import { COMPARISONS, type CompiledCheck, type Matcher } from "../rules/compile-checks.js";
import { fill } from "../rules/compile-values.js";
import type { Evaluation } from "./evaluation.js";
import { cell, lastWriter } from "./net-changes.js";
import type { Breach } from "./report.js";
import { nameRow, show } from "./wording.js";

export interface Mismatch {
  column: string;
  expected: Json;
  actual: Json;
  /** Such as `status "solved", and should have "hold"`. */
  words: string;
}

/** True when the column is right, false when the matcher does not apply. */
export function match(
  evaluation: Evaluation,
  matcher: Matcher,
  frame: Frame,
  row: Json,
  table?: string,
): Mismatch | boolean {
  if (!matcher.applies(frame)) return false;
  const { column } = matcher;
  const wanted = matcher.expected.evaluate(frame);
  const actual = fieldOf(frame.world, row, column);
  weigh(frame.world, wanted);
  evaluation.trace?.compared(table, column, actual, wanted);
  const unordered = matcher.form === "equals" && table !== undefined && evaluation.tables.isUnordered(table, column);
  const { holds, phrase } = COMPARISONS[matcher.form];
  if (unordered ? sameItems(actual, wanted) : holds(actual, wanted, matcher.tolerance)) return true;
  const choices = matcher.form === "oneOf" ? (Array.isArray(wanted) ? wanted : [wanted]) : undefined;
  const single = choices?.length === 1;
  const expected = single
    ? (choices[0] as Json)
    : phrase && matcher.form !== "near"
      ? { [matcher.form]: wanted }
      : wanted;
  const should = single ? show(expected) : phrase + show(wanted);
  return { column, expected, actual, words: `${column} ${show(actual)}, and should have ${should}` };
}

/** `doubt` says why a breach could not be trusted. `call` is the one that the check is about, if any. */
export function runCheck(
  evaluation: Evaluation,
  check: CompiledCheck,
  frame: Frame,
  call?: string,
  doubt?: string,
): void {
  const { rule } = check;
  const report = (mismatch?: Mismatch): void => {
    if (doubt) evaluation.report.doubt(rule, doubt);
    else evaluation.report.find(rule, describe(evaluation, check, frame, call, mismatch));
  };
  const { trace } = evaluation;
  trace?.begin(rule, frame);
  const applies = evaluation.attempt(rule, () => check.applies(frame));
  if (!applies) {
    trace?.end(applies === false ? `its \`when\` is false: ${check.applies.text}` : undefined);
    return;
  }
  let applied = check.broken !== undefined;
  if (evaluation.attempt(rule, () => check.broken?.(frame))) report();
  for (const matcher of check.matchers) {
    const outcome = evaluation.attempt(rule, () => {
      const subject = check.subject.evaluate(frame);
      return match(evaluation, matcher, frame, subject, evaluation.world.originOf(subject)?.table);
    });
    if (typeof outcome === "object") report(outcome);
    applied ||= outcome !== false;
  }
  if (applied) evaluation.report.appliedRules.add(rule.id);
  trace?.end(applied ? undefined : "the `when` of each of its columns is false");
}

function describe(
  evaluation: Evaluation,
  check: CompiledCheck,
  frame: Frame,
  callId?: string,
  mismatch?: Mismatch,
): Breach {
  // The breach stands, even if something that would only help to describe it cannot be had.
  const tentative = (expression: Expression): Json => {
    try {
      return expression.evaluate(frame);
    } catch {
      return "(not known)";
    }
  };
  const origin = evaluation.world.originOf(tentative(check.subject));
  const change = check.table && check.table !== origin?.table ? undefined : origin?.change;
  const table = check.table ?? origin?.table;
  const column = mismatch?.column ?? check.column;
  const call = callId ?? origin?.call?.id ?? (change && lastWriter(change, column));
  const tool = evaluation.calls.get(call ?? "")?.tool;
  const thing = table
    ? nameRow(evaluation.tables.shortName(table), change?.key)
    : tool
      ? `the call of ${tool}`
      : undefined;
  const written = check.message && fill(check.message.parts, check.message.values.map(tentative));
  const detail = mismatch ? `${thing ?? "it"} has ${mismatch.words}` : (change || !table) && thing;
  const lead = written ?? (mismatch ? undefined : check.condition);
  const message = lead ? `${lead.replace(/\.$/, "")}${detail ? ` (${detail})` : ""}.` : `${detail}.`;
  const actual = mismatch ? mismatch.actual : column ? cell(change?.after, column) : undefined;
  return { kind: check.kind, message, call, table, key: change?.key, column, expected: mismatch?.expected, actual };
}
