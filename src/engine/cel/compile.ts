// Turns CEL text into closures. cel-js parses it; the meaning of values is ours, as its own would misjudge money and time.
import { type ASTNode, Environment, ParseError } from "@marcbachmann/cel-js";
import { messageOf } from "../../lib/errors.js";
import { exactNumber, type Json } from "../../lib/json.js";
import { didYouMean } from "../../lib/yaml.js";
import type { Site } from "../rules/site.js";
import { withType } from "../values/typed.js";
import { compileCall } from "./compile-call.js";
import { isNumeric } from "./equality.js";
import { anyDespiteErrors, mapAll, NotKnown, RuleError } from "./halt.js";
import { asBoolean, asInteger, asText, fieldOf, keyFor, weigh } from "./operands.js";
import { OPERATORS } from "./operators.js";
import { constant, type Expression, type Frame, itemShape, type Scope, type Shape } from "./scope.js";

const parser = new Environment({ enableOptionalTypes: true, unlistedVariablesAreDyn: true });

export function parseCel(text: string): ASTNode {
  return parser.parse(text).ast;
}

/** `offset` is where the text starts in the YAML value at `site`. */
export function compileCel(text: string, scope: Scope, site: Site, offset = 0): Expression {
  try {
    return compileNode(parseCel(text), scope, site.shifted(offset));
  } catch (error) {
    if (error instanceof RangeError) return site.fail("the expression is too long, or nests too deep");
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
    case ".?": {
      const field = compileField(compile(node.args[0]), node.args[1], site.shifted(node.end - node.args[1].length));
      return node.op === "." ? field : optional(field);
    }
    case "[]":
      return compileIndex(compile(node.args[0]), compile(node.args[1]), site);
    case "[?]":
      return optional(compileIndex(compile(node.args[0]), compile(node.args[1]), site));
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
      return { evaluate: (frame) => mapOf(pairs(frame)) };
    }
    case "?:": {
      const [test, yes, no] = node.args.map(compile) as [Expression, Expression, Expression];
      return oneOf([yes, no], (frame) => (asBoolean(test.evaluate(frame)) ? yes : no).evaluate(frame));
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
      return compileBinary(node.op, compile(node.args[0]), compile(node.args[1]), site.shifted(node.start));
  }
}

function optional(expression: Expression): Expression {
  expression.allowAbsent?.("tested");
  return expression;
}

function mapOf(entries: [Json, Json][]): Json {
  const map = Object.fromEntries(entries.map(([key, value]) => [asText(key), value]));
  if (Object.keys(map).length < entries.length) throw new RuleError("a map has the same key twice");
  return map;
}

/** Where one choice is a column, a text that is chosen in its place takes its type, as in SQL's CASE and COALESCE. */
export function oneOf(choices: Expression[], evaluate: Expression["evaluate"]): Expression {
  const source = choices.find(({ column }) => column)?.column;
  if (!source) return { evaluate };
  return {
    evaluate(frame) {
      const value = evaluate(frame);
      const type = typeof value === "string" ? frame.world.typeOf(source.table, source.column) : undefined;
      return type?.array || type?.name.startsWith("json") ? value : withType(type, value, false);
    },
  };
}

function compileBinary(op: keyof typeof OPERATORS, left: Expression, right: Expression, site: Site): Expression {
  const { evaluate } = compileOperator(OPERATORS[op], left, right);
  if (op === "+" || op === "-") return { evaluate: (frame) => frame.world.asTime(evaluate(frame)) };
  if (op === "==" || op === "!=" || op === "in") {
    if (left.column) site.compared(left.column, right);
    if (right.column && op !== "in") site.compared(right.column, left);
    if ([right.literal].flat().includes(null)) optional(left);
    if (left.literal === null) optional(right);
    if (op === "in" && typeof left.literal === "string") optional(readsField(right, left.literal, site));
  }
  return { evaluate };
}

function unknownName(name: string, scope: Scope): string {
  if (scope.has(name)) return `"${name}" is defined by way of itself`;
  return `unknown name "${name}".${didYouMean(name, scope.names()) || ` For the text, write '"${name}"' or [${name}].`}`;
}

function compileLiteral(node: ASTNode & { op: "value" }, site: Site): Expression {
  const value = node.args;
  if (typeof value === "bigint") return constant(exactNumber(String(value)));
  if (typeof value === "number") {
    if (!Number.isFinite(value)) return site.fail("this number is too large", node.start);
    const written = node.input.slice(node.start, node.end);
    return constant(isNumeric(written) ? exactNumber(written) : value);
  }
  if (typeof value === "object" && value !== null) return site.fail("bytes and uint are not supported", node.start);
  return constant(value);
}

export function compileField(object: Expression, name: string, site: Site): Expression {
  const { shape } = object;
  const column = shape && "rowOf" in shape ? { table: shape.rowOf, column: name } : undefined;
  return { ...readsField(object, name, site), shape: fieldShape(shape, name, site), column };
}

function readsField(object: Expression, name: string, site: Site): Expression {
  const { shape } = object;
  const isArgs = shape !== undefined && "argsOf" in shape;
  const tool = isArgs ? shape.argsOf : object.tool;
  const evaluate = (frame: Frame): Json => fieldOf(frame.world, object.evaluate(frame), name);
  if (shape && !isArgs) return { evaluate };
  return {
    evaluate,
    tool,
    allowAbsent(allowance) {
      site.unit.scope.allowAbsent(tool, name, allowance);
      object.allowAbsent?.(allowance);
    },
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

function compileIndex(object: Expression, index: Expression, site: Site): Expression {
  const both = [object, index];
  const name = typeof index.literal === "string" ? index.literal : undefined;
  const { tool, allowAbsent } = name === undefined ? object : readsField(object, name, site);
  return {
    tool,
    allowAbsent,
    evaluate(frame) {
      const [value, at] = evaluateAll(both, frame) as [Json, Json];
      if (at === null) return null;
      if (Array.isArray(value)) return value[asInteger(at)] ?? null;
      return fieldOf(frame.world, value, keyFor(value, at), name === undefined);
    },
    shape: itemShape(object.shape),
  };
}

/** Either side can settle the matter, even when the other is not known or is an error. */
function compileLogic(left: Expression, right: Expression, settling: boolean): Expression {
  const sides = [left, right];
  return {
    evaluate: (frame) => anyDespiteErrors(sides, (side) => asBoolean(side.evaluate(frame)) === settling) === settling,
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
