// The names and functions through which an expression sees the run.
import type { Json, Row } from "../../lib/json.js";
import { type Expression, Scope, type Shape, type World } from "./scope.js";

function record(names: string, known: Record<string, Shape> = {}): Shape {
  return { fields: { ...Object.fromEntries(names.split(" ").map((name) => [name, undefined])), ...known } };
}

export function changeShape(table?: string): Shape {
  const row = table === undefined ? undefined : { rowOf: table };
  return record("table op key changed tool", { before: row, after: row, row });
}

export function callShape(tool?: string): Shape {
  const args = tool === undefined ? undefined : { argsOf: tool };
  return record("id tool ok result error startedAt endedAt", { args, changes: { listOf: changeShape() } });
}

interface TableFunction {
  select(changes: Row[]): Json[];
  /** Gives changes, not rows. */
  whole?: boolean;
}

function rowsOf(ops: Json[], image: "before" | "after"): TableFunction {
  return {
    select: (changes) => changes.filter(({ op }) => ops.includes(op as Json)).map((change) => change[image] as Json),
  };
}

/** Each takes a table's name. */
export const TABLE_FUNCTIONS = new Map<string, TableFunction>([
  ["inserted", rowsOf(["insert"], "after")],
  ["written", rowsOf(["insert", "update"], "after")],
  ["deleted", rowsOf(["delete"], "before")],
  ["updated", { select: (changes) => changes.filter(({ op }) => op === "update"), whole: true }],
  ["changesTo", { select: (changes) => changes, whole: true }],
]);

/** The scope that every other one stands in. */
export function runScope(): Scope {
  const scope = new Scope();
  const define = (name: string, get: (world: World) => Json, shape?: Shape): void => {
    const expression: Expression = { evaluate: ({ world }) => get(world), shape };
    scope.define(name, () => expression);
  };
  define("now", (world) => world.now());
  define("today", (world) => world.now().slice(0, 10));
  define("run", (world) => world.run(), record("id agent agentVersion reply failed startedAt"));
  define("calls", (world) => world.calls(), { listOf: callShape() });
  define("changes", (world) => world.changes(), { listOf: changeShape() });
  return scope;
}
