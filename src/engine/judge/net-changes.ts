import { groupBy } from "../../lib/group.js";
import type { Json, Row } from "../../lib/json.js";
import type { RunChange } from "../../model/change.js";
import type { ColumnTypes } from "../../model/column-type.js";
import { fingerprint, identical } from "../cel/equality.js";
import { differs, rowId, splitKeyChanges } from "./row-history.js";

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

/** An own column, so that one named "constructor" is like any other. */
export function cell(row: Row | null | undefined, column: string): Json | undefined {
  return row && Object.hasOwn(row, column) ? row[column] : undefined;
}

/** Folds changes by key, so two rows that swap keys are two updates. A row inserted and deleted again is left out, as are truncates. */
export function foldChanges(changes: readonly RunChange[], columns?: ColumnTypes): NetChange[] {
  if (changes.length === 0) return [];
  const steps = splitKeyChanges(changes).filter(({ op }) => op !== "truncate");
  // The rows of a table with no key cannot be told apart, so each change stands alone.
  const byRow = groupBy(steps, ({ table, key, position }) =>
    rowId(table, Object.keys(key).length > 0 ? key : { position }),
  );
  return [...byRow].flatMap(([id, ofRow]) => foldRow(id, ofRow, columns) ?? []);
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

function foldRow(id: string, steps: RunChange[], columns?: ColumnTypes): NetChange | undefined {
  const [first, last] = [steps[0], steps.at(-1)] as [RunChange, RunChange];
  if (first.op === "insert" && last.op === "delete") return undefined;
  const op = first.op === "insert" ? "insert" : last.op === "delete" ? "delete" : "update";
  const before = op === "insert" ? null : (first.before ?? {});
  const types = columns?.[first.table];
  const contested = new Set<string>();
  const written = new Set<string>();
  let image: Row = {};
  for (const step of steps) {
    const [old, next] = [step.before ?? {}, step.after ?? {}];
    if (step !== first) for (const column in old) if (differs(image, old, column)) contested.add(column);
    if (op === "update")
      for (const column in next) if (!identical(cell(old, column), next[column])) written.add(column);
    // A value that capture could not read is left out of an image, so a column that only `old` has was written.
    // Evidence with no types is older than that, or is of snapshots, which may show a record in part.
    const lost = types && step.op === "update" ? Object.keys(old).filter((column) => !Object.hasOwn(next, column)) : [];
    image = step === first || step.op !== "update" ? next : { ...image, ...next };
    for (const column of lost) {
      written.add(column);
      delete image[column];
    }
  }
  if (contested.size > 0) image = Object.fromEntries(Object.entries(image).filter(([name]) => !contested.has(name)));
  const isSame = (name: string): boolean => {
    const [old, next] = [cell(before, name), cell(image, name)];
    if (old === undefined || next === undefined || identical(old, next)) return identical(old, next);
    // A driver that writes a whole row back may turn 10.10 into 10.1.
    return types?.[name]?.name === "numeric" && fingerprint(old) === fingerprint(next);
  };
  const changed = [...written].filter((name) => !isSame(name));
  const after = op === "delete" ? null : image;
  return { id, table: first.table, op, key: first.key, before, after, changed, contested: [...contested], steps };
}

/** Why an image of this row lacks a column. */
export function whyAbsent(change: Pick<NetChange, "table" | "contested">, column: string): string {
  return change.contested.includes(column)
    ? `someone else wrote ${change.table}.${column} between two of the run's changes`
    : `the row image of ${change.table} has no column "${column}"`;
}
