// Turns CEL text into closures. cel-js parses it; the meaning of values is ours, as its own would misjudge money and time.
import { type ASTNode, ParseError, parse } from "@marcbachmann/cel-js";
import { messageOf } from "../../lib/errors.js";
import { exactNumber, type Json } from "../../lib/json.js";
import { didYouMean } from "../../lib/yaml.js";
import type { Site } from "../rules/site.js";
import { compileCall } from "./compile-call.js";
import { isNumeric } from "./equality.js";
import { mapAll, NotKnown, orNotKnown } from "./halt.js";
import { asBoolean, asInteger, asText, fieldOf, weigh } from "./operands.js";
import { OPERATORS } from "./operators.js";
import { constant, type Expression, type Frame, itemShape, type Scope, type Shape } from "./scope.js";

/** `offset` is where the text starts in the YAML value at `site`. */
export function compileCel(text: string, scope: Scope, site: Site, offset = 0): Expression {
  try {
    return compileNode(parse(text).ast, scope, site.shifted(offset));
  } catch (error) {
    if (!(error instanceof ParseError)) return site.fail(messageOf(error));
    return site.shifted(offset).fail(`not a valid expression: ${error.summary}`, error.range?.start);
  }
}

/** Evaluates all of them, so that every missing lookup is met. */
export function evaluateAll(expressions: Expression[], frame: Frame): Json[] {
  return mapAll(expressions, (expression) => expression.evaluate(frame));
}

export function compileNode(node: ASTNode, scope: Scope, site: Site): Expression {
  const compile = (child: ASTNode): Expression => compileNode(child, scope, site);
  switch (node.op) {
    case "value":
      return compileLiteral(node, site);
    case "id":
      return scope.reference(node.args) ?? site.fail(unknownName(node.args, scope), node.start);
    case ".":
    case ".?":
      return compileField(compile(node.args[0]), node.args[1], site.shifted(node.end - node.args[1].length));
    case "[]":
    case "[?]":
      return compileIndex(compile(node.args[0]), compile(node.args[1]));
    case "call":
      return compileCall(node.args[0], node.args[1], scope, site, node.start);
    case "rcall":
      return compileCall(node.args[0], [node.args[1], ...node.args[2]], scope, site, node.args[1].end + 1);
    case "list": {
      const items = node.args.map(compile);
      if (items.every(({ literal }) => literal !== undefined))
        return constant(items.map(({ literal }) => literal as Json));
      return { evaluate: (frame) => evaluateAll(items, frame) };
    }
    case "map": {
      const entries = node.args.map((entry) => entry.map(compile));
      const pairs = (frame: Frame) => mapAll(entries, (entry) => evaluateAll(entry, frame) as [Json, Json]);
      return { evaluate: (frame) => Object.fromEntries(pairs(frame).map(([key, value]) => [asText(key), value])) };
    }
    case "?:": {
      const [test, yes, no] = node.args.map(compile) as [Expression, Expression, Expression];
      return { evaluate: (frame) => (asBoolean(test.evaluate(frame)) ? yes : no).evaluate(frame) };
    }
    case "||":
    case "&&":
      return compileLogic(compile(node.args[0]), compile(node.args[1]), node.op === "||");
    case "!_": {
      const operand = compile(node.args);
      return { evaluate: (frame) => !asBoolean(operand.evaluate(frame)) };
    }
    case "-_":
      return compileOperator(OPERATORS["-"], constant(0), compile(node.args));
    default:
      return compileOperator(OPERATORS[node.op], compile(node.args[0]), compile(node.args[1]));
  }
}

function unknownName(name: string, scope: Scope): string {
  if (scope.has(name)) return `"${name}" is defined by way of itself`;
  return `unknown name "${name}".${didYouMean(name, scope.names()) || ` For the text, write '"${name}"' or [${name}].`}`;
}

function compileLiteral(node: ASTNode & { op: "value" }, site: Site): Expression {
  const value = node.args;
  if (typeof value === "bigint") return constant(exactNumber(String(value)));
  if (typeof value === "number") {
    const written = node.input.slice(node.start, node.end);
    return constant(isNumeric(written) ? exactNumber(written) : value);
  }
  if (typeof value === "object" && value !== null) return site.fail("bytes and uint are not supported", node.start);
  return constant(value);
}

export function compileField(object: Expression, name: string, site: Site): Expression {
  return {
    evaluate: (frame) => fieldOf(frame.world, object.evaluate(frame), name),
    shape: fieldShape(object.shape, name, site),
  };
}

/** Checks a field's name where it can, and notes it for `rules check` where it cannot. */
export function fieldShape(shape: Shape, name: string, site: Site): Shape {
  if (!shape) return undefined;
  if ("rowOf" in shape) site.mention({ table: shape.rowOf, column: name });
  else if ("argsOf" in shape) site.mention({ tool: shape.argsOf, argument: name });
  else if ("listOf" in shape) site.fail(`this is a list, so it has no field "${name}": use map(), exists() or first()`);
  else if (Object.hasOwn(shape.fields, name)) return shape.fields[name];
  else site.fail(`unknown field "${name}": there are ${Object.keys(shape.fields).join(", ")}`);
  return undefined;
}

function compileIndex(object: Expression, index: Expression): Expression {
  const both = [object, index];
  return {
    evaluate(frame) {
      const [value, at] = evaluateAll(both, frame) as [Json, Json];
      if (at === null) return null;
      return Array.isArray(value) ? (value[asInteger(at)] ?? null) : fieldOf(frame.world, value, asText(at));
    },
    shape: itemShape(object.shape),
  };
}

/** Either side can settle the matter, even when the other is not known. */
function compileLogic(left: Expression, right: Expression, settling: boolean): Expression {
  return {
    evaluate(frame) {
      const first = orNotKnown(() => asBoolean(left.evaluate(frame)));
      if (first === settling || asBoolean(right.evaluate(frame)) === settling) return settling;
      if (first instanceof NotKnown) throw first;
      return !settling;
    },
  };
}

function compileOperator(operator: (a: Json, b: Json) => Json, left: Expression, right: Expression): Expression {
  return {
    evaluate(frame) {
      let a: Json;
      try {
        a = left.evaluate(frame);
      } catch (error) {
        // The right side may need lookups too.
        if (error instanceof NotKnown) right.evaluate(frame);
        throw error;
      }
      const b = right.evaluate(frame);
      if (a !== null && b !== null) {
        weigh(frame.world, a);
        weigh(frame.world, b);
      }
      return operator(a, b);
    },
  };
}
