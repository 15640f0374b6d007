import { groupBy } from "../../lib/group.js";
import type { Json, Row } from "../../lib/json.js";
import type { RowChange, RunChange } from "../../model/change.js";
import { identical } from "../cel/equality.js";

/** What some changes did to one row, taken together. */
export interface NetChange {
  /** Tells the row from every other. */
  id: string;
  table: string;
  op: "insert" | "update" | "delete";
  key: Row;
  before: Row | null;
  /** Lacks the contested columns. */
  after: Row | null;
  /** The columns that an update left different, or may have. Empty when it changed nothing. */
  changed: string[];
  /** Columns that someone else wrote between two of these changes. */
  contested: string[];
  steps: RunChange[];
}

function rowId(table: string, key: Row): string {
  const columns = Object.keys(key).sort();
  return JSON.stringify([table, ...columns.map((column) => key[column])]);
}

/** An own column, so that one named "constructor" is like any other. */
export function cell(row: Row | null | undefined, column: string): Json | undefined {
  return row && Object.hasOwn(row, column) ? row[column] : undefined;
}

/** Folds changes by row. A row inserted and deleted again is left out; truncates are too. */
export function foldChanges(changes: readonly RunChange[]): NetChange[] {
  if (changes.length === 0) return [];
  const steps = changes.flatMap(splitKeyChange).filter(({ op }) => op !== "truncate");
  // The rows of a table with no key cannot be told apart, so each change stands alone.
  const byRow = groupBy(steps, ({ table, key, position }) =>
    rowId(table, Object.keys(key).length > 0 ? key : { position }),
  );
  return [...byRow].flatMap(([id, ofRow]) => foldRow(id, ofRow) ?? []);
}

export function hasEffect(change: NetChange): boolean {
  return change.op !== "update" || change.changed.length > 0;
}

/** The id of the last call that wrote a column, or the row. */
export function lastWriter({ steps }: NetChange, column?: string | null): string | null {
  const step = column
    ? steps.findLast(({ before, after }) => !identical(cell(before, column), cell(after, column)))
    : null;
  return (step ?? steps.at(-1))?.call ?? null;
}

/** An update of the key is the end of one row and the start of another. */
export function splitKeyChange<T extends Pick<RowChange, "op"> & Partial<RowChange>>(change: T): T[] {
  const { op, key, before, after } = change;
  if (op !== "update" || !key || !before || !after) return [change];
  const columns = Object.keys(key);
  if (!columns.some((column) => differs(before, after, column))) return [change];
  const keyIn = (row: Row): Row => Object.fromEntries(columns.map((name) => [name, row[name] ?? key[name] ?? null]));
  return [
    { ...change, op: "delete", key: keyIn(before), after: null },
    { ...change, op: "insert", key: keyIn(after), before: null },
  ];
}

function differs(a: Row, b: Row, column: string): boolean {
  return Object.hasOwn(a, column) && Object.hasOwn(b, column) && !identical(a[column], b[column]);
}

function foldRow(id: string, steps: RunChange[]): NetChange | undefined {
  const [first, last] = [steps[0], steps.at(-1)] as [RunChange, RunChange];
  if (first.op === "insert" && last.op === "delete") return undefined;
  const op = first.op === "insert" ? "insert" : last.op === "delete" ? "delete" : "update";
  const before = op === "insert" ? null : (first.before ?? {});
  const contested = new Set<string>();
  const written = new Set<string>();
  let image: Row = {};
  for (const step of steps) {
    const [old, next] = [step.before ?? {}, step.after ?? {}];
    if (step !== first) for (const column in old) if (differs(image, old, column)) contested.add(column);
    if (op === "update")
      for (const column in next) if (!identical(cell(old, column), next[column])) written.add(column);
    image = step === first || step.op !== "update" ? next : { ...image, ...next };
  }
  if (contested.size > 0) image = Object.fromEntries(Object.entries(image).filter(([name]) => !contested.has(name)));
  const changed =
    op === "update" ? [...written].filter((name) => !identical(cell(before, name), cell(image, name))) : [];
  const after = op === "delete" ? null : image;
  return { id, table: first.table, op, key: first.key, before, after, changed, contested: [...contested], steps };
}

/** Why an image of this row lacks a column. */
export function whyAbsent(change: Pick<NetChange, "table" | "contested">, column: string): string {
  return change.contested.includes(column)
    ? `someone else wrote ${change.table}.${column} between two of the run's changes`
    : `the row image of ${change.table} has no column "${column}"`;
}
