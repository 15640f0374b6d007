import type { ASTNode } from "@marcbachmann/cel-js";
import { messageOf } from "../../lib/errors.js";
import type { Json } from "../../lib/json.js";
import { didYouMean } from "../../lib/yaml.js";
import type { Site } from "../rules/site.js";
import { compileNode, evaluateAll } from "./compile.js";
import { LIBRARY, patternOf } from "./library.js";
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
  if (name === "has" && first) return { evaluate: (frame) => first.evaluate(frame) !== null };
  if (name === "called") return first ? compileCalled(args, literals, here) : here.fail("called() needs a tool's name");
  if (TABLE_FUNCTIONS.has(name)) {
    return first && args.length === 1
      ? compileTableFunction(name, first, literals[0], here)
      : here.fail(`${name}() takes a table's name`);
  }
  if (name === "matches" && literals[1] !== undefined) checkPattern(literals[1], here);
  return LIBRARY.has(name) ? compileBuiltin(name, args, here) : compileDefined(name, args, here);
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
      const items = asList(list.evaluate(frame));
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
      const tools = evaluateAll(args, frame).flat();
      const calls = frame.world.calls();
      frame.world.spend(calls.length);
      return calls.filter(({ ok, tool }) => ok && tools.includes(tool as Json));
    },
    shape: { listOf: callShape(args.length === 1 ? literals[0] : undefined) },
  };
}

function compileTableFunction(name: string, table: Expression, literal: string | undefined, site: Site): Expression {
  const { select, whole } = TABLE_FUNCTIONS.get(name) as NonNullable<ReturnType<typeof TABLE_FUNCTIONS.get>>;
  const known = literal === undefined ? undefined : site.table(literal);
  const { tables } = site.unit;
  return {
    evaluate(frame) {
      const changes = frame.world.changes(known ?? tables.resolve(asText(table.evaluate(frame))));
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

function compileBuiltin(name: string, args: Expression[], site: Site): Expression {
  const { arity, call, cheap, shape } = LIBRARY.get(name) as NonNullable<ReturnType<typeof LIBRARY.get>>;
  const [least, most] = arity;
  if (args.length < least || args.length > most) {
    const count = most === least ? least : most === Infinity ? `${least} or more` : `${least} or ${most}`;
    return site.fail(`${name}() takes ${count} argument(s), and is given ${args.length}`);
  }
  return {
    evaluate(frame) {
      const values = evaluateAll(args, frame);
      if (cheap) return call(...values);
      weigh(frame.world, values);
      const result = call(...values);
      if (Array.isArray(result)) frame.world.spend(result.length);
      return result;
    },
    shape: shape?.(args[0]?.shape),
  };
}

function compileDefined(name: string, args: Expression[], site: Site): Expression {
  const { functions } = site.unit;
  const definition = functions.get(name);
  if (!definition)
    return site.fail(`unknown function "${name}".${didYouMean(name, [...FUNCTION_NAMES, ...functions.keys()])}`);
  if (args.length !== definition.arity) {
    return site.fail(`${name}() takes ${definition.arity} argument(s), and is given ${args.length}`);
  }
  const body = definition.body();
  if (!body) return site.fail(`${name}() is defined by way of itself`);
  return {
    evaluate(frame) {
      frame.world.spend(5);
      return body.evaluate(frame.enter(definition.parameters, ...evaluateAll(args, frame)));
    },
    shape: body.shape,
  };
}
