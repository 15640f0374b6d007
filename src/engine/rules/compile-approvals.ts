// The calls that a person must approve before the gate lets them commit.
import { changeShape } from "../cel/run-names.js";
import { Scope } from "../cel/scope.js";
import { wildcard } from "./column-path.js";
import { inherit, registerRule } from "./compile-checks.js";
import { CHANGE_FIELDS, callScope, spread } from "./compile-policies.js";
import { compileLet, compileTemplate, compileTest, type Template, type Test } from "./compile-values.js";
import { type Approval, type Label, listOf } from "./format.js";
import type { RuleLabel } from "./labels.js";
import type { Mention, Site } from "./site.js";

export interface CompiledApproval {
  rule: RuleLabel;
  /** None stands for every tool. */
  tools: string[];
  /** Absent where it is asked once of the call, and not of each row. It has no `table` where it is for several. */
  rows?: { table?: string; isTable(table: string): boolean; ops: string[] };
  /** Is handed the call. */
  ofCall: Scope;
  /** Stands in `ofCall`, and is handed the change, if it is asked of rows. */
  scope: Scope;
  applies: Test;
  message?: Template;
  mentions: Mention[];
}

export function compileApproval(approval: Approval, outer: Label, site: Site): CompiledApproval {
  const mentioned = site.unit.mentionsFromHere();
  const tools = listOf(approval.forCalls);
  for (const tool of tools) site.at("forCalls").mention({ tool });
  const { for: name = "*", on = ["insert", "update", "delete"] } = approval;
  const table = name.includes("*") ? undefined : site.at("for").table(name);
  const pattern = wildcard(table ?? name);
  const ofRows = approval.for !== undefined || approval.on !== undefined;
  const change = changeShape(table);
  const ofCall = callScope(site.unit.scope, tools.length === 1 ? tools[0] : undefined);
  const given = ofRows ? spread(new Scope(ofCall, { change }), change, CHANGE_FIELDS) : new Scope(ofCall);
  const scope = compileLet(approval.let, given, site.at("let"));
  return {
    rule: registerRule(approval.id, inherit(outer, approval), site, "approval"),
    tools,
    rows: ofRows ? { table, isTable: (candidate) => pattern.test(candidate), ops: listOf(on) } : undefined,
    ofCall,
    scope,
    applies: compileTest(approval.when, scope, site.at("when")),
    message: approval.message ? compileTemplate(approval.message.trim(), scope, site.at("message")) : undefined,
    mentions: mentioned(),
  };
}
