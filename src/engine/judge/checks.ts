import { isRow, type Json } from "../../lib/json.js";
import { equal, sameItems } from "../cel/equality.js";
import { orNotKnown } from "../cel/halt.js";
import { weigh } from "../cel/operands.js";
import type { Expression, Frame } from "../cel/scope.js";
import { type Place, placeOf, spellPlace } from "../rules/column-path.js";
import { COMPARISONS, type CompiledCheck, type Matcher } from "../rules/compile-checks.js";
import { fill, type Template } from "../rules/compile-values.js";
import type { Evaluation } from "./evaluation.js";
import { cell, lastWriter } from "./net-changes.js";
import { differences, fieldsOf, valueAt } from "./places.js";
import type { Breach } from "./report.js";
import { nameRow, show } from "./wording.js";

const MAX_OPERANDS = 4;

export interface Mismatch {
  column: string;
  path?: string;
  expected: Json;
  actual: Json;
  /** Such as `status "solved", and should have "hold"`. */
  words: string;
}

export function placeIn(row: Json, { column, entry }: Pick<Matcher, "column" | "entry">): Place {
  const place = placeOf(column, (name) => isRow(row) && Object.hasOwn(row, name));
  return entry === undefined ? place : { column: place.column, steps: [...place.steps, entry] };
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
  const { form, except } = matcher;
  const place = placeIn(row, matcher);
  const name = spellPlace(place);
  const wanted = matcher.expected.evaluate(frame);
  const actual = valueAt(frame.world, row, place);
  weigh(frame.world, wanted);
  evaluation.trace?.compared(table, place.column, actual, wanted);
  const unordered = form === "equals" && table !== undefined && evaluation.tables.isUnordered(table, name);
  if (unordered ? sameItems(actual, wanted) : COMPARISONS[form].holds(actual, wanted, matcher.tolerance)) return true;
  const { expected, words } = demandOf(form, wanted);
  const mismatch = { ...fieldsOf(place), expected, actual };
  // Two large values say little, so the words lead to where they part.
  const isNested = form === "equals" && !unordered && (except !== undefined || (isRow(actual) && isRow(wanted)));
  const isSame = (a: Json, b: Json): boolean => orNotKnown(() => equal(a, b)) === true;
  const parts = isNested ? differences(place, wanted, actual, isSame).filter((part) => !except?.(part)) : [];
  const part = parts.find(({ from, to }) => orNotKnown(() => equal(from, to)) === false);
  if (part) return { ...mismatch, words: `${spellPlace(part)} ${show(part.to)}, and should have ${show(part.from)}` };
  if (except) return parts.every(({ from, to }) => equal(from, to));
  return { ...mismatch, words: `${name} ${show(actual)}, and should have ${words}` };
}

/** A comparison as a finding gives it, and in words such as `at least 5`. */
export function demandOf(form: Matcher["form"], wanted: Json): { expected: Json; words: string } {
  const choices = form === "oneOf" ? (Array.isArray(wanted) ? wanted : [wanted]) : undefined;
  if (choices?.length === 1) return { expected: choices[0] as Json, words: show(choices[0]) };
  const { phrase } = COMPARISONS[form];
  return { expected: phrase && form !== "near" ? { [form]: wanted } : wanted, words: phrase + show(wanted) };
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
  const drift = evaluation.drift.of(check.mentions);
  const report = (mismatch?: Mismatch): void => {
    const waiting = check.kind === "missing_effect" ? evaluation.whyHalted(check.table) : undefined;
    // A condition may have come out as it did only for want of the lost name.
    const why = doubt ?? waiting ?? (mismatch ? undefined : drift);
    if (why) {
      evaluation.report.doubt(rule, why);
      return;
    }
    const finding = evaluation.report.find(rule, describe(evaluation, check, frame, call, mismatch));
    if (check.due.length > 0) evaluation.unmetChecks.push({ finding, check, frame });
  };
  const { trace } = evaluation;
  trace?.begin(rule, frame);
  if (drift) evaluation.report.breaks(rule, drift);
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
  const origin = evaluation.world.originOf(evaluation.tentatively(() => check.subject.evaluate(frame)) ?? null);
  const change = check.table && check.table !== origin?.table ? undefined : origin?.change;
  const table = check.table ?? origin?.table;
  const place = check.column === undefined ? undefined : placeIn(change?.after ?? null, { column: check.column });
  const { column, path } = mismatch ?? (place ? fieldsOf(place) : { column: undefined, path: undefined });
  const call = callId ?? origin?.call?.id ?? (change && lastWriter(change, column));
  const tool = evaluation.calls.get(call ?? "")?.tool;
  const thing = table
    ? nameRow(evaluation.tables.shortName(table), change?.key)
    : tool
      ? `the call of ${tool}`
      : undefined;
  const written = check.message && wordTemplate(evaluation, check.message, frame);
  const detail = mismatch ? `${thing ?? "it"} has ${mismatch.words}` : (change || !table) && thing;
  const lead = written ?? (mismatch ? undefined : check.condition + wordOperands(evaluation, check.operands, frame));
  const message = lead ? `${lead.replace(/\.$/, "")}${detail ? ` (${detail})` : ""}.` : `${detail}.`;
  const held = place && cell(change?.after, place.column) !== undefined;
  const actual = mismatch
    ? mismatch.actual
    : held
      ? evaluation.tentatively(() => valueAt(frame.world, change?.after ?? null, place))
      : undefined;
  return {
    kind: check.kind,
    message,
    call,
    table,
    key: change?.key,
    column,
    path,
    expected: mismatch?.expected,
    actual,
  };
}

/** A breach stands, even if something that would only help to describe it cannot be had. */
export function wordTemplate(evaluation: Evaluation, { parts, values }: Template, frame: Frame): string {
  const read = (expression: Expression): Json => {
    const value = evaluation.tentatively(() => expression.evaluate(frame));
    return value === undefined ? "(not known)" : value;
  };
  return fill(parts, values.map(read));
}

/** Such as `, where after.amount is 900 and limit is 500`. */
function wordOperands(evaluation: Evaluation, operands: Map<string, Expression>, frame: Frame): string {
  const { tablesRead } = evaluation.world;
  const known = new Set(tablesRead);
  const words = [...operands].slice(0, MAX_OPERANDS).flatMap(([name, expression]) => {
    const value = evaluation.tentatively(() => expression.evaluate(frame));
    return value === undefined || isRow(value) || Array.isArray(value) ? [] : [`${name} is ${show(value)}`];
  });
  // What is read only for a message has not been checked.
  for (const table of tablesRead) if (!known.has(table)) tablesRead.delete(table);
  return words.length > 0 ? `, where ${words.join(" and ")}` : "";
}
