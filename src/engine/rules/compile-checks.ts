import type { Json } from "../../lib/json.js";
import type { FindingKind } from "../../model/verdict.js";
import { fieldShape } from "../cel/compile.js";
import { holds, sameItems } from "../cel/equality.js";
import { anyOf } from "../cel/halt.js";
import { asChoices, fieldOf } from "../cel/operands.js";
import { isAmong, isNear, OPERATORS } from "../cel/operators.js";
import { constant, type Expression, type Scope, type Shape } from "../cel/scope.js";
import { bare } from "../values/typed.js";
import { type Place, placeOf } from "./column-path.js";
import { compileDue, type DueRow } from "./compile-due.js";
import { compileTemplate, compileTest, compileValue, onlyKey, type Template, type Test } from "./compile-values.js";
import type { Check, Expect, Label, MatcherForm } from "./format.js";
import type { RuleLabel, RuleType } from "./labels.js";
import type { Mention, Site } from "./site.js";

/** One demand on one column. */
export interface Matcher {
  /** As it is written: a column, or a path into one. */
  column: string;
  /** For an entry that `copy` puts inside a JSON value, its key. */
  entry?: string;
  /** Places inside the value that may differ. */
  except?(place: Place): boolean;
  form: keyof typeof COMPARISONS;
  applies: Test;
  expected: Expression;
  tolerance: number;
  /** It speaks of the row's earlier value, so it cannot vouch for the value as such. */
  relative: boolean;
  /** It is the same for every row, so rows can be sought by it. */
  fixed: boolean;
  /** It speaks of the row as it was written, so nothing tells its value where that write is missing. */
  readsAfter?: boolean;
}

export interface CompiledCheck {
  rule: RuleLabel;
  kind: FindingKind;
  applies: Test;
  /** For `require` and `forbid`. */
  broken?: Test;
  matchers: Matcher[];
  /** The rows that a `require` asks for, where its finding is a missing write. */
  due: DueRow[];
  subject: Expression;
  /** It is about a row, a call or an item, and not about the whole run. */
  hasSubject: boolean;
  message?: Template;
  /** Stands in for a message, with the values that it reads. */
  condition: string;
  operands: Map<string, Expression>;
  /** Its own, and those of its policy. */
  mentions: Mention[];
  table?: string;
  column?: string;
}

export const ROW_NAMES = /\b(?:before|after)\b/;
const QUOTED = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/g;
const OPERAND = /(?<![\w.])[A-Za-z_]\w*(?:\.\w+)*(?![\w(])/g;

type Comparison = { phrase: string; holds(actual: Json, expected: Json, tolerance: number): boolean };

export const COMPARISONS = {
  equals: { phrase: "", holds },
  oneOf: { phrase: "one of ", holds: (actual, expected) => holdsAny(actual, asChoices(expected)) },
  noneOf: { phrase: "none of ", holds: (actual, expected) => !isAmong(actual, asChoices(expected)) },
  sameItems: { phrase: "", holds: (actual, expected) => sameItems(actual ?? [], expected ?? []) },
  atLeast: { phrase: "at least ", holds: (actual, expected) => OPERATORS[">="](actual, expected) === true },
  atMost: { phrase: "at most ", holds: (actual, expected) => OPERATORS["<="](actual, expected) === true },
  near: { phrase: "about ", holds: isAbout },
  nearOneOf: {
    phrase: "about one of ",
    holds: (actual, expected, by) => anyOf(asChoices(expected), (choice) => isAbout(actual, choice, by)),
  },
} satisfies Record<string, Comparison>;

export function holdsAny(cell: Json, choices: Json[]): boolean {
  return choices.includes(cell) || anyOf(choices, (choice) => holds(cell, choice));
}

function isAbout(actual: Json, expected: Json, tolerance: number): boolean {
  return bare(actual) === bare(expected) || isNear(actual, expected, tolerance);
}

const FORMS = Object.keys(COMPARISONS) as Matcher["form"][];

export function compileExpect(expect: Expect, shape: Shape, scope: Scope, site: Site): Matcher[] {
  return Object.entries(expect).flatMap(([column, written]) => {
    const here = site.at(column);
    checkPlace(shape, column, site.key(column));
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
      if ([expected.literal].flat().includes(null)) {
        const tool = shape && "argsOf" in shape ? shape.argsOf : undefined;
        for (const field of new Set([column, ...column.split(/[.[]/)]))
          site.unit.scope.allowAbsent(tool, field, "tested");
      }
      const relative = /\bbefore\b/.test(String(matcher[form]));
      const fixed = !ROW_NAMES.test(`${matcher[form]} ${matcher.when}`);
      const readsAfter = /\bafter\b/.test(`${matcher[form]} ${matcher.when}`);
      return { column, form, applies, expected, tolerance: matcher.tolerance ?? 0.01, relative, fixed, readsAfter };
    });
  });
}

/** Where the fields are known, a path is checked as far as its first step. */
export function checkPlace(shape: Shape, written: string, site: Site): void {
  const fields = shape && "fields" in shape ? shape.fields : {};
  fieldShape(shape, placeOf(written, (name) => Object.hasOwn(fields, name)).column, site);
}

/** Each setting comes from the innermost entry that has it. */
export function inherit(outer: Label, inner: Label): Label {
  const { severity = outer.severity, shadow = outer.shadow, runbook = outer.runbook, block = outer.block } = inner;
  return { severity, shadow, runbook, block };
}

/** Gives a rule its id, which must be the only one of its kind in the set. */
export function registerRule(id: string, label: Label, site: Site, type: RuleType): RuleLabel {
  const { severity = "error", shadow = false, runbook } = label;
  const asked = label.block ?? (type === "contract" && severity !== "warning");
  const block = asked && shadow ? "shadow" : asked;
  const other = site.unit.summaries.get(id);
  if (other) site.fail(`the id "${id}" is already used${other.file ? ` at ${other.file}:${other.line}` : ""}`);
  const { file, line } = site.problem("");
  site.unit.summaries.set(id, other ?? { id, type, file, line, severity, shadow, block, text: site.source() });
  return { id, severity, shadow, runbook, block };
}

export interface CheckSetting {
  scope: Scope;
  label: Label;
  type: RuleType;
  /** For the checks that have none. */
  message?: Template;
  /** What all of the checks rest on. */
  mentions: Mention[];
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
  const mentioned = site.unit.mentionsFromHere();
  const form = onlyKey(check, ["expect", "require", "forbid"], site) ?? "require";
  const about = check.of ?? setting.subject;
  if (form === "expect" && !about) site.fail("`expect` needs a row: add `of` to the check, or `for` to its policy");
  const subject = about ? compileValue(about, scope, site.at("of")) : constant(null);
  const test = form === "expect" ? undefined : compileTest(check[form], scope, site.at(form));
  if (check.block && !about)
    site.key("block").fail("only a check of a row or a call can block: add `for`, `forCalls` or `of`");
  if (check.column) checkPlace(subject.shape, check.column, site.at("column"));
  const kind =
    check.kind ?? { expect: "wrong_value" as const, require: setting.unmet, forbid: "extra_effect" as const }[form];
  const asksForRows = kind === "missing_effect" && site.unit.problems.length === 0;
  return {
    rule: registerRule(check.id, inherit(setting.label, check), site, setting.type),
    kind,
    due: asksForRows && typeof check.require === "string" ? compileDue(check.require, scope, site.at("require")) : [],
    applies: compileTest(check.when, scope, site.at("when")),
    broken: test && ((frame) => test(frame) === (form === "forbid")),
    matchers: compileExpect(check.expect ?? {}, subject.shape, scope, site.at("expect")),
    subject,
    hasSubject: about !== undefined,
    message: check.message ? compileTemplate(check.message.trim(), scope, site.at("message")) : setting.message,
    condition: `${form === "forbid" ? "This is forbidden" : "This does not hold"}: ${test?.text}`,
    table: check.table && site.at("table").table(check.table),
    column: check.column,
    operands: operandsOf(test?.text ?? "", scope),
    mentions: [...setting.mentions, ...mentioned()],
  };
}

/** The names and fields that a condition reads, such as `after.amount`. */
function operandsOf(condition: string, scope: Scope): Map<string, Expression> {
  const operands = new Map<string, Expression>();
  const code = condition.replace(QUOTED, "");
  const variables = new Set([...code.matchAll(/\(\s*(\w+)\s*,/g)].map(([, name]) => name));
  for (const [text] of code.matchAll(OPERAND)) {
    const [name = "", ...fields] = text.split(".");
    const root = variables.has(name) ? undefined : scope.reference(name);
    if (!root) continue;
    operands.set(text, {
      evaluate: (frame) => fields.reduce((value, field) => fieldOf(frame.world, value, field), root.evaluate(frame)),
    });
  }
  return operands;
}
