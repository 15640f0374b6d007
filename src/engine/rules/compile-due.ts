// Reads from a `require` which row it asks for, so that a missing write's finding can name the cells that were due.
import type { ASTNode } from "@marcbachmann/cel-js";
import { compileNode, parseCel } from "../cel/compile.js";
import { constant, type Expression, itemShape, type Scope, type Shape } from "../cel/scope.js";
import type { Matcher } from "./compile-checks.js";
import type { Site } from "./site.js";

export type DueCell = Pick<Matcher, "column" | "form" | "expected">;

/** One part of a condition's `&&`, which holds if some row is there with these cells. */
export interface DueRow {
  holds: Expression;
  table: string;
  /** The same in parts that speak of one row. */
  row: string;
  /** What the lookup asks for that gives the row. */
  sought: Expression["sought"];
  cells: DueCell[];
}

type Form = Matcher["form"];
const FORMS: Record<string, [direct: Form, mirrored?: Form]> = {
  "==": ["equals", "equals"],
  ">=": ["atLeast", "atMost"],
  "<=": ["atMost", "atLeast"],
  in: ["oneOf"],
};
const SOME = ["exists", "exists_one"];

/** The condition has compiled without a problem. Parts of any other form give nothing. */
export function compileDue(condition: string, scope: Scope, site: Site): DueRow[] {
  const compile = (node: ASTNode): Expression => compileNode(node, scope, site);

  /** `row.column == value` and its like, with the node of the row. */
  function cellIn(node: ASTNode, isRow: (row: ASTNode) => boolean): [ASTNode, DueCell] | undefined {
    const cell = (field: ASTNode, form: Form | undefined, value: () => Expression): [ASTNode, DueCell] | undefined =>
      form && field.op === "." && isRow(field.args[0])
        ? [field.args[0], { column: field.args[1], form, expected: value() }]
        : undefined;
    if (node.op === ".") return cell(node, "equals", () => constant(true));
    if (node.op === "!_") return cell(node.args, "equals", () => constant(false));
    const forms = FORMS[node.op];
    if (!forms) return undefined;
    const [left, right] = node.args as [ASTNode, ASTNode];
    return cell(left, forms[0], () => compile(right)) ?? cell(right, forms[1], () => compile(left));
  }

  function someOf(list: ASTNode, test?: ASTNode[]): Omit<DueRow, "holds"> | undefined {
    const inner = macroOf(list, ["filter"]);
    const { shape, sought } = compile(inner?.list ?? list);
    const cells = [inner?.test, test].flatMap(([variable, body] = []) => {
      if (variable?.op !== "id" || !body) return [];
      const isItem = (node: ASTNode): boolean => node.op === "id" && node.args === variable.args;
      // A value that depends on the item cannot be named when there is none.
      const parts = conjuncts(body).filter((part) => countUses(part, variable.args) === 1);
      return parts.flatMap((part) => cellIn(part, isItem)?.[1] ?? []);
    });
    const table = tableOf(itemShape(shape));
    return table === undefined ? undefined : { table, row: String(list.start), sought, cells };
  }

  function rowIn(node: ASTNode): Omit<DueRow, "holds"> | undefined {
    const some = macroOf(node, SOME) ?? countedIn(node);
    if (some) return someOf(some.list, some.test);
    const isNull = node.op === "!=" && node.args[1].op === "value" && node.args[1].args === null;
    const [row, cell] = isNull
      ? [node.args[0]]
      : (cellIn(node, (it) => tableOf(compile(it).shape) !== undefined) ?? []);
    if (!row) return undefined;
    const { shape, sought } = compile(row);
    const table = tableOf(shape);
    return table === undefined
      ? undefined
      : { table, row: condition.slice(row.start, row.end), sought, cells: cell ? [cell] : [] };
  }

  return conjuncts(parseCel(condition)).flatMap((part) => {
    const row = rowIn(part);
    return row && (row.sought || row.cells.length > 0) ? [{ ...row, holds: compile(part) }] : [];
  });
}

const tableOf = (shape: Shape): string | undefined => (shape && "rowOf" in shape ? shape.rowOf : undefined);

function conjuncts(node: ASTNode): ASTNode[] {
  return node.op === "&&" ? node.args.flatMap(conjuncts) : [node];
}

/** `list.name(...test)` or `name(list, ...test)`. */
function macroOf(node: ASTNode, names: string[]): { list: ASTNode; test: ASTNode[] } | undefined {
  if ((node.op !== "call" && node.op !== "rcall") || !names.includes(node.args[0])) return undefined;
  const [list, ...test] = node.op === "call" ? node.args[1] : [node.args[1], ...node.args[2]];
  return list && { list, test };
}

/** `size(list) > 0`, `list.count(...) == 1` and their like. */
function countedIn(node: ASTNode): ReturnType<typeof macroOf> {
  if (node.op !== ">" && node.op !== ">=" && node.op !== "==" && node.op !== "!=") return undefined;
  const [count, least] = node.args;
  const wantsSome = least.op === "value" && Number(least.args) === (node.op === ">" || node.op === "!=" ? 0 : 1);
  return wantsSome ? macroOf(count, ["size", "count"]) : undefined;
}

function countUses(part: unknown, name: string): number {
  if (Array.isArray(part)) return part.reduce((sum: number, child) => sum + countUses(child, name), 0);
  if (typeof part !== "object" || part === null || !("op" in part)) return 0;
  const node = part as ASTNode;
  return node.op === "id" ? Number(node.args === name) : countUses(node.args, name);
}
