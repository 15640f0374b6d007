// What is kept of one call, to learn from.

import { isRow, type Json, type Row } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import { fingerprint } from "../cel/equality.js";
import type { NetChange } from "../judge/net-changes.js";
import { digestOf } from "../stock/inspection.js";
import { actionOf, intentOf } from "../stock/names.js";

const MAX_DEPTH = 3;
const MAX_FIELDS = 100;
const MAX_PATHS = 300;
const MAX_ROWS_PER_WRITE = 5;
const MAX_ROWS = 40;
const MAX_VALUE_LENGTH = 100;
const LIST = "#list:";

/** One successful call whose writes were all seen. */
export interface Observation {
  run: string;
  action: string;
  intent: ReturnType<typeof intentOf>;
  /** Everything in its arguments and result, by the expression that gives it. */
  values: Map<string, Json>;
  /** The first few of each table and operation. */
  changes: NetChange[];
  rows: number;
  /** The sorts of stock finding that it gave. */
  likes: string[];
  /** A person has said that its run was right. */
  vouched: boolean;
}

export function observe(
  call: Call,
  changes: NetChange[],
  facts: Pick<Observation, "run" | "rows" | "likes" | "vouched">,
): Observation {
  const counts = new Map<string, number>();
  const kept = changes.filter(({ op, table }) => {
    counts.set(op + table, (counts.get(op + table) ?? 0) + 1);
    return (counts.get(op + table) as number) <= MAX_ROWS_PER_WRITE;
  });
  const slim = (change: NetChange): NetChange => {
    const [before, after] = [change.before, change.after].map((row) => row && shortened(row));
    return { ...change, before: before ?? null, after: after ?? null, steps: [] };
  };
  // What a read answers says nothing of writes, and is often long.
  const said = [...paths("args", call.args), ...paths("result", call.result, changes.length > 0 ? 0 : MAX_DEPTH - 1)];
  return {
    ...facts,
    action: actionOf(call),
    intent: intentOf(call),
    values: new Map(said.slice(0, MAX_PATHS)),
    changes: kept.slice(0, MAX_ROWS).map(slim),
  };
}

export function fieldPath(path: string, name: string): string {
  return /^[A-Za-z_]\w*$/.test(name) && !/^(in|true|false|null)$/.test(name)
    ? `${path}.${name}`
    : `${path}[${JSON.stringify(name)}]`;
}

function paths(path: string, value: Json | undefined, depth = 0): [string, Json][] {
  if (value === undefined) return [];
  if (!isRow(value) || depth >= MAX_DEPTH) return [[path, short(value)]];
  const fields = Object.entries(value).slice(0, MAX_FIELDS);
  const inner = fields.flatMap(([name, field]) => paths(fieldPath(path, name), field, depth + 1));
  return [[path, shortened(Object.fromEntries(fields))], ...inner];
}

function shortened(row: Row): Row {
  return Object.fromEntries(Object.entries(row).map(([name, value]) => [name, short(value)]));
}

/** Learning only asks whether two values are the same, so a digest can stand for a long one. */
function short(value: Json): Json {
  if (typeof value === "string" ? value.length <= MAX_VALUE_LENGTH : typeof value !== "object" || !value) return value;

  return `${Array.isArray(value) ? LIST : "#"}${digestOf(fingerprint(value))}`;
}

/** Whether a value stands for a list. */
export function isList(value: Json): boolean {
  return typeof value === "string" && value.startsWith(LIST);
}
