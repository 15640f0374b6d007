// The names and functions through which an expression sees the run.
import type { Json, Row } from "../../lib/json.js";
import type { Op } from "../../model/change.js";
import { type Allowance, type Expression, Scope, type Shape, type World } from "./scope.js";

function record(names: string, known: Record<string, Shape> = {}): Shape {
  return { fields: { ...Object.fromEntries(names.split(" ").map((name) => [name, undefined])), ...known } };
}

export function changeShape(table?: string): Shape {
  const row = table === undefined ? undefined : { rowOf: table };
  return record("table op key changed tool tools", { before: row, after: row, row });
}

const MESSAGES: Shape = { listOf: record("role text afterCalls") };

export function callShape(tool?: string): Shape {
  const args = tool === undefined ? undefined : { argsOf: tool };
  const known = { args, changes: { listOf: changeShape() }, messagesBefore: MESSAGES, messagesAfter: MESSAGES };
  const shape = record("id tool ok result error startedAt endedAt index", known) as { fields: Record<string, Shape> };
  shape.fields.callsBefore = { listOf: tool === undefined ? shape : callShape() };
  return shape;
}

interface TableFunction {
  select(changes: Row[]): Json[];
  /** Gives changes, not rows. */
  whole?: boolean;
  /** What a tool must have done to a row for it to count as that tool's. Otherwise any write does. */
  op?: Op;
}

function rowsOf(ops: Json[], image: "before" | "after"): TableFunction {
  return {
    select: (changes) => changes.filter(({ op }) => ops.includes(op as Json)).map((change) => change[image] as Json),
  };
}

/** Each takes a table's name, and then any tools' names. */
export const TABLE_FUNCTIONS = new Map<string, TableFunction>([
  ["inserted", { ...rowsOf(["insert"], "after"), op: "insert" }],
  ["written", rowsOf(["insert", "update"], "after")],
  ["deleted", { ...rowsOf(["delete"], "before"), op: "delete" }],
  ["updated", { select: (changes) => changes.filter(({ op }) => op === "update"), whole: true }],
  ["changesTo", { select: (changes) => changes, whole: true }],
]);

function define(scope: Scope, name: string, get: (world: World) => Json, shape?: Shape): void {
  const expression: Expression = { evaluate: ({ world }) => get(world), shape };
  scope.define(name, () => expression);
}

/** The scope of a rule set's own names, which every rule's scope stands in. */
export class RunScope extends Scope {
  /** By field name, then by tool. No tool stands for all. */
  private readonly optional = new Map<string, Map<string | undefined, Allowance>>();

  allowAbsent(tool: string | undefined, field: string, allowance: Allowance): void {
    const byTool = this.optional.get(field) ?? new Map<string | undefined, Allowance>();
    if (byTool.get(tool) !== "tested") this.optional.set(field, byTool.set(tool, allowance));
  }

  allowance(tool: string, field: string): Allowance | undefined {
    const allowances = [tool, undefined].map((name) => this.optional.get(field)?.get(name));
    return allowances.includes("tested") ? "tested" : allowances.find(Boolean);
  }
}

export function runScope(): RunScope {
  // A rule file may define one of these names, and then means its own.
  const overridable = new Scope();
  define(overridable, "messages", (world) => world.messages(), MESSAGES);
  const scope = new RunScope(overridable);
  define(scope, "now", (world) => world.asTime(world.now()));
  define(scope, "today", (world) => world.asTime(world.now().slice(0, 10)));
  define(scope, "run", (world) => world.run(), record("id agent agentVersion reply failed startedAt"));
  define(scope, "calls", (world) => world.calls(), { listOf: callShape() });
  define(scope, "changes", (world) => world.changes(), { listOf: changeShape() });
  return scope;
}
