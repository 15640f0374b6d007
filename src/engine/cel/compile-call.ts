import type { ASTNode } from "@marcbachmann/cel-js";
import { messageOf } from "../../lib/errors.js";
import { isRow, type Json } from "../../lib/json.js";
import { didYouMean } from "../../lib/yaml.js";
import type { Site } from "../rules/site.js";
import { plain } from "../values/typed.js";
import { compileNode, evaluateAll, oneOf } from "./compile.js";
import { type Builtin, LIBRARY, OVERRIDABLE, patternOf } from "./library.js";
import { MACROS, type Macro } from "./macros.js";
import { asBoolean, asList, asText, weigh } from "./operands.js";
import { callShape, changeShape, TABLE_FUNCTIONS } from "./run-names.js";
import { type Expression, itemShape, Scope } from "./scope.js";

export const FUNCTION_NAMES = ["has", "called", ...TABLE_FUNCTIONS.keys(), ...MACROS.keys(), ...LIBRARY.keys()];

/** A method's receiver is its first argument. `at` is where the name stands. */
export function compileCall(name: string, nodes: ASTNode[], scope: Scope, site: Site, at: number): Expression {
  const here = site.shifted(at);
  const macro = MACROS.get(name);
  if (macro && !(LIBRARY.has(name) && nodes.length === 1)) {
    const fits = nodes[1]?.op === "id" && (nodes.length === 3 || (name === "map" && nodes.length === 4));
    return fits
      ? compileMacro(macro, nodes, scope, site)
      : here.fail(`write it as list.${name}(x, an expression of x)`);
  }
  const args = nodes.map((node) => compileNode(node, scope, site));
  const literals = nodes.map((node) => (node.op === "value" && typeof node.args === "string" ? node.args : undefined));
  const [first] = args;
  if (name === "has" && first) {
    first.allowAbsent?.("tested");
    return { evaluate: (frame) => first.evaluate(frame) !== null };
  }
  if (name === "called") return first ? compileCalled(args, literals, here) : here.fail("called() needs a tool's name");
  if (TABLE_FUNCTIONS.has(name)) {
    return first ? compileTableFunction(name, args, literals, here) : here.fail(`${name}() takes a table's name`);
  }
  if (name === "matches" && literals[1] !== undefined) checkPattern(literals[1], here);
  const builtin = LIBRARY.get(name) ?? (site.unit.functions.has(name) ? undefined : OVERRIDABLE.get(name));
  return builtin ? compileBuiltin(name, builtin, args, here) : compileDefined(name, args, here);
}

function compileMacro(macro: Macro, nodes: ASTNode[], scope: Scope, site: Site): Expression {
  const [listNode, variable, ...bodyNodes] = nodes as [ASTNode, ASTNode & { op: "id" }, ...ASTNode[]];
  const list = compileNode(listNode, scope, site);
  const inner = new Scope(scope, { [variable.args]: itemShape(list.shape) });
  const [body, test] = bodyNodes.map((node) => compileNode(node, inner, site)).reverse() as [Expression, Expression?];
  return {
    evaluate(frame) {
      const apply = (expression: Expression, item: Json): Json => {
        frame.world.spend(2);
        return expression.evaluate(frame.enter(inner, item));
      };
      const value = list.evaluate(frame);
      // Sorted, since stored evidence need not keep the order of a map's keys.
      const items = isRow(value) ? Object.keys(value).sort() : asList(value);
      return macro.call(test ? items.filter((item) => asBoolean(apply(test, item))) : items, (item) =>
        apply(body, item),
      );
    },
    shape: macro.shape?.(list.shape, body.shape),
  };
}

function compileCalled(args: Expression[], literals: (string | undefined)[], site: Site): Expression {
  for (const tool of literals) if (tool !== undefined) site.mention({ tool });
  return {
    evaluate(frame) {
      const tools = plain(evaluateAll(args, frame)).flat();
      const calls = frame.world.calls();
      frame.world.spend(calls.length);
      return calls.filter(({ ok, tool }) => ok && tools.includes(tool as Json));
    },
    shape: { listOf: callShape(args.length === 1 ? literals[0] : undefined) },
  };
}

function compileTableFunction(
  name: string,
  args: Expression[],
  literals: (string | undefined)[],
  site: Site,
): Expression {
  const [table, ...tools] = args as [Expression, ...Expression[]];
  const [literal, ...toolNames] = literals;
  for (const tool of toolNames) if (tool !== undefined) site.mention({ tool });
  const { select, whole, op } = TABLE_FUNCTIONS.get(name) as NonNullable<ReturnType<typeof TABLE_FUNCTIONS.get>>;
  const known = literal === undefined ? undefined : site.table(literal);
  const { tables } = site.unit;
  return {
    evaluate(frame) {
      const by = tools.length > 0 ? { tools: plain(evaluateAll(tools, frame)).flat(), op } : undefined;
      const changes = frame.world.changes(known ?? tables.resolve(asText(table.evaluate(frame))), by);
      frame.world.spend(changes.length);
      return select(changes);
    },
    shape: { listOf: whole ? changeShape(known) : known === undefined ? undefined : { rowOf: known } },
  };
}

function checkPattern(pattern: string, site: Site): void {
  try {
    patternOf(pattern);
  } catch (error) {
    site.fail(messageOf(error));
  }
}

function compileBuiltin(name: string, builtin: Builtin, args: Expression[], site: Site): Expression {
  const { arity, call, cheap, time, shape } = builtin;
  const [least, most] = arity;
  if (args.length < least || args.length > most) {
    const count = most === least ? least : most === Infinity ? `${least} or more` : `${least} or ${most}`;
    return site.fail(`${name}() takes ${count} argument(s), and is given ${args.length}`);
  }
  const evaluate: Expression["evaluate"] = (frame) => {
    const values = evaluateAll(args, frame);
    if (cheap) return call(...values);
    weigh(frame.world, values);
    const result = call(...values);
    if (Array.isArray(result)) frame.world.spend(result.length);
    return time ? frame.world.asTime(result) : result;
  };
  const defaults = name === "coalesce" || name === "orValue";
  if (defaults) for (const arg of args) arg.allowAbsent?.("defaulted");
  if (name === "hasValue") args[0]?.allowAbsent?.("tested");
  return { ...oneOf(defaults ? args : [], evaluate), shape: shape?.(args[0]?.shape) };
}

function compileDefined(name: string, args: Expression[], site: Site): Expression {
  const { functions } = site.unit;
  const definition = functions.get(name);
  if (!definition)
    return site.fail(
      `unknown function "${name}".${didYouMean(name, [...FUNCTION_NAMES, ...OVERRIDABLE.keys(), ...functions.keys()])}`,
    );
  if (args.length !== definition.arity) {
    return site.fail(`${name}() takes ${definition.arity} argument(s), and is given ${args.length}`);
  }
  const body = definition.body();
  if (!body) return site.fail(`${name}() is defined by way of itself`);
  for (const [place, allowance] of definition.parameters.allowances().entries())
    if (allowance) args[place]?.allowAbsent?.(allowance);
  return {
    evaluate(frame) {
      frame.world.spend(5);
      return body.evaluate(frame.enter(definition.parameters, ...evaluateAll(args, frame)));
    },
    shape: body.shape,
  };
}
