import type { Json } from "../../lib/json.js";
import { fieldOf } from "../cel/operands.js";
import { callShape, changeShape } from "../cel/run-names.js";
import { type Expression, type Frame, itemShape, Scope, type Shape } from "../cel/scope.js";
import { type CheckSetting, type CompiledCheck, compileChecks, inherit } from "./compile-checks.js";
import { compileLet, compileTemplate, compileTest, compileValue, type Test } from "./compile-values.js";
import { type Label, listOf, type Policy } from "./format.js";
import type { Mention, Site } from "./site.js";

/** What a policy is applied to, and so which values a frame of its scope is handed. */
export type Subjects =
  | { each: "row"; table: string; ops: string[] } // the change, and its last call
  | { each: "call"; tools: string[] } // the call
  | { each: "item"; list: Expression } // the item
  | { each: "run" };

export interface CompiledPolicy {
  subjects: Subjects;
  scope: Scope;
  lets: string[];
  applies: Test;
  checks: CompiledCheck[];
  /** Those outside of its checks. */
  mentions: Mention[];
}

export const CHANGE_FIELDS = ["before", "after", "row", "op", "changed"];
const IN_CHANGED = /["'](\w+)["']\s+in\s+(?:change\.)?changed\b/g;

/** Lets some fields of the scope's first value be named alone. */
export function spread(scope: Scope, shape: Shape, names: string[]): Scope {
  for (const name of names) {
    const evaluate = (frame: Frame): Json => fieldOf(frame.world, frame.values[0] as Json, name);
    scope.define(name, () => ({ evaluate, shape: shape && "fields" in shape ? shape.fields[name] : undefined }));
  }
  return scope;
}

export function callScope(parent: Scope, tool: string | undefined): Scope {
  const call = callShape(tool);
  return spread(new Scope(parent, { call }), call, ["args", "result"]);
}

function subjectsOf(policy: Policy, site: Site): { subjects: Subjects; given: Scope; subject?: string } {
  const { scope } = site.unit;
  if ([policy.for, policy.forCalls, policy.forEach].filter((key) => key !== undefined).length > 1) {
    site.fail("expected at most one of: for, forCalls, forEach");
  }
  if (policy.on && !policy.for) site.key("on").fail("`on` belongs with `for`");
  if (policy.as && policy.forEach === undefined) site.key("as").fail("`as` belongs with `forEach`");
  if (policy.for) {
    const table = site.at("for").table(policy.for);
    const change = changeShape(table);
    const given = spread(new Scope(scope, { change, call: callShape() }), change, CHANGE_FIELDS);
    // Such a test is quietly false of a column that does not exist.
    for (const [, column] of site
      .source()
      .replace(/(?:^|\s)#.*/g, "")
      .matchAll(IN_CHANGED))
      site.mention({ table, column });
    return { subjects: { each: "row", table, ops: listOf(policy.on ?? ["insert", "update"]) }, given, subject: "row" };
  }
  if (policy.forCalls) {
    const tools = listOf(policy.forCalls);
    for (const tool of tools) site.at("forCalls").mention({ tool });
    return {
      subjects: { each: "call", tools },
      given: callScope(scope, tools.length === 1 ? tools[0] : undefined),
      subject: "args",
    };
  }
  if (policy.forEach === undefined) return { subjects: { each: "run" }, given: new Scope(scope) };
  const list = compileValue(policy.forEach, scope, site.at("forEach"));
  const { as = "item" } = policy;
  return { subjects: { each: "item", list }, given: new Scope(scope, { [as]: itemShape(list.shape) }), subject: as };
}

export function compilePolicy(policy: Policy, outer: Label, site: Site): CompiledPolicy {
  const mentioned = site.unit.mentionsFromHere();
  const { subjects, given, subject } = subjectsOf(policy, site);
  const scope = compileLet(policy.let, given, site.at("let"));
  const applies = compileTest(policy.when, scope, site.at("when"));
  const setting: CheckSetting = {
    ...{ scope, subject, label: inherit(outer, policy), type: "policy" },
    unmet: subjects.each === "run" ? "missing_effect" : "wrong_value",
    message: policy.message ? compileTemplate(policy.message.trim(), scope, site.at("message")) : undefined,
    mentions: mentioned(),
  };
  const checks = compileChecks(policy.checks, setting, site.at("checks"));
  return { subjects, scope, lets: Object.keys(policy.let ?? {}), applies, checks, mentions: setting.mentions };
}
