import type { Json } from "../../lib/json.js";
import type { FindingKind } from "../../model/verdict.js";
import { fieldShape } from "../cel/compile.js";
import { equal, sameItems } from "../cel/equality.js";
import { asChoices } from "../cel/operands.js";
import { isAmong, isNear, OPERATORS } from "../cel/operators.js";
import { constant, type Expression, type Scope, type Shape } from "../cel/scope.js";
import { compileTemplate, compileTest, compileValue, onlyKey, type Test } from "./compile-values.js";
import type { Check, Expect, Label, MatcherForm } from "./format.js";
import type { RuleLabel } from "./labels.js";
import type { Site } from "./site.js";

/** One demand on one column. */
export interface Matcher {
  column: string;
  form: keyof typeof COMPARISONS;
  applies: Test;
  expected: Expression;
  tolerance: number;
  /** It speaks of the row's earlier value, so it cannot vouch for the value as such. */
  relative: boolean;
}

export interface CompiledCheck {
  rule: RuleLabel;
  kind: FindingKind;
  applies: Test;
  /** For `require` and `forbid`. */
  broken?: Test;
  matchers: Matcher[];
  subject: Expression;
  message?: ReturnType<typeof compileTemplate>;
  /** Stands in for a message. */
  condition: string;
  table?: string;
  column?: string;
}

type Comparison = { phrase: string; holds(actual: Json, expected: Json, tolerance: number): boolean };

export const COMPARISONS = {
  equals: { phrase: "", holds: equal },
  oneOf: { phrase: "one of ", holds: (actual, expected) => isAmong(actual, asChoices(expected)) },
  noneOf: { phrase: "none of ", holds: (actual, expected) => !isAmong(actual, asChoices(expected)) },
  sameItems: { phrase: "", holds: (actual, expected) => sameItems(actual ?? [], expected ?? []) },
  atLeast: { phrase: "at least ", holds: (actual, expected) => OPERATORS[">="](actual, expected) === true },
  atMost: { phrase: "at most ", holds: (actual, expected) => OPERATORS["<="](actual, expected) === true },
  near: { phrase: "about ", holds: (actual, expected, by) => actual === expected || isNear(actual, expected, by) },
} satisfies Record<string, Comparison>;

const FORMS = Object.keys(COMPARISONS) as Matcher["form"][];

export function compileExpect(expect: Expect, shape: Shape, scope: Scope, site: Site): Matcher[] {
  return Object.entries(expect).flatMap(([column, written]) => {
    const here = site.at(column);
    fieldShape(shape, column, site.key(column));
    if (Array.isArray(written) && written.length === 0)
      here.fail("no value is allowed. For an empty list, write { equals: [] }");
    const spelt = typeof written === "object" && written !== null && !Array.isArray(written);
    const matcher: MatcherForm = spelt ? written : { [Array.isArray(written) ? "oneOf" : "equals"]: written };
    const forms = FORMS.filter((form) => matcher[form] !== undefined);
    if (forms.length === 0) here.fail(`expected one of: ${FORMS.join(", ")}`);
    const applies = compileTest(matcher.when, scope, here.at("when"));
    return forms.map((form) => {
      const expected = compileValue(matcher[form] ?? null, scope, spelt ? here.at(form) : here);
      if (shape && "rowOf" in shape) here.compared({ table: shape.rowOf, column }, expected);
      const relative = /\bbefore\b/.test(String(matcher[form]));
      return { column, form, applies, expected, tolerance: matcher.tolerance ?? 0.01, relative };
    });
  });
}

/** Each setting comes from the innermost entry that has it. */
export function inherit(outer: Label, inner: Label): Label {
  const { severity = outer.severity, shadow = outer.shadow, runbook = outer.runbook } = inner;
  return { severity, shadow, runbook };
}

/** Gives a rule its id, which must be the only one of its kind in the set. */
export function registerRule(id: string, label: Label, site: Site): RuleLabel {
  const { severity = "error", shadow = false, runbook } = label;
  const other = site.unit.summaries.get(id);
  if (other) site.fail(`the id "${id}" is already used${other.file ? ` at ${other.file}:${other.line}` : ""}`);
  const { file, line } = site.problem("");
  site.unit.summaries.set(id, other ?? { id, file, line, severity, shadow, text: site.source() });
  return { id, severity, shadow, runbook };
}

export interface CheckSetting {
  scope: Scope;
  label: Label;
  /** The name whose columns `expect` means, unless a check says otherwise. */
  subject?: string;
  /** The kind of a finding of `require`. */
  unmet: FindingKind;
}

export function compileChecks(checks: Check[] | undefined, setting: CheckSetting, site: Site): CompiledCheck[] {
  return (checks ?? []).map((check, index) => compileCheck(check, setting, site.at(index)));
}

function compileCheck(check: Check, setting: CheckSetting, site: Site): CompiledCheck {
  const { scope } = setting;
  const form = onlyKey(check, ["expect", "require", "forbid"], site) ?? "require";
  const about = check.of ?? setting.subject;
  if (form === "expect" && !about) site.fail("`expect` needs a row: add `of` to the check, or `for` to its policy");
  const subject = about ? compileValue(about, scope, site.at("of")) : constant(null);
  const holds = form === "expect" ? undefined : compileTest(check[form], scope, site.at(form));
  if (check.column) fieldShape(subject.shape, check.column, site.at("column"));
  return {
    rule: registerRule(check.id, inherit(setting.label, check), site),
    kind:
      check.kind ?? { expect: "wrong_value" as const, require: setting.unmet, forbid: "extra_effect" as const }[form],
    applies: compileTest(check.when, scope, site.at("when")),
    broken: holds && ((frame) => holds(frame) === (form === "forbid")),
    matchers: compileExpect(check.expect ?? {}, subject.shape, scope, site.at("expect")),
    subject,
    message: check.message ? compileTemplate(check.message.trim(), scope, site.at("message")) : undefined,
    condition: `${form === "forbid" ? "This is forbidden" : "This does not hold"}: ${holds?.text}`,
    table: check.table && site.at("table").table(check.table),
    column: check.column,
  };
}
