// Which rows an undo puts back, and whether it can.

import { keyOf } from "../capture/assembler.js";
import { followRows } from "../engine/judge/row-history.js";
import { InputError } from "../lib/errors.js";
import { canonicalJson, type Json, type Row } from "../lib/json.js";
import type { RunChange } from "../model/change.js";
import { REDACTED_PREFIX } from "../model/protocol.js";

/** A row before a run's first change to it, and after its last. */
export interface UndoRow {
  source: string;
  table: string;
  keyColumns: string[];
  history: RunChange[];
  before: Row | null;
  after: Row | null;
  /** Why it cannot be put back. */
  refusal?: string;
}

export const isRedacted = (value: Json | undefined): boolean => canonicalJson(value).includes(`"${REDACTED_PREFIX}`);

/** One side of a change, with Postgres's own text wherever a value alone is not exact. */
export function exactImage(change: RunChange, side: "before" | "after"): Row | null {
  const [image, texts] = [change[side], change.texts?.[side]];
  return image && texts ? { ...image, ...texts } : image;
}

/** Key order counts within a value, as it does in a `json` column. */
export function changedColumns(before: Row, after: Row): string[] {
  const differs = (name: string): boolean =>
    before[name] !== after[name] && JSON.stringify(before[name]) !== JSON.stringify(after[name]);
  return Object.keys({ ...before, ...after }).filter(differs);
}

const isSame = (a: Row | null, b: Row | null): boolean => (a && b ? changedColumns(a, b).length === 0 : a === b);

/** The rows that the changes left different. */
export function rowsOf(changes: RunChange[]): UndoRow[] {
  return followRows(changes)
    .map(undoRowOf)
    .filter((row) => row.refusal || !isSame(row.before, row.after));
}

function undoRowOf(history: RunChange[]): UndoRow {
  const [first, last] = [history[0], history.at(-1)] as [RunChange, RunChange];
  const { source, table, op, key } = first;
  const [before, after] = [exactImage(first, "before"), exactImage(last, "after")];
  const row: UndoRow = { source, table, keyColumns: Object.keys(key), history, before, after };
  const follows = (step: RunChange, place: number): boolean =>
    isSame(exactImage(history[place] as RunChange, "after"), exactImage(step, "before"));
  if (op === "truncate") row.refusal = "the table was truncated, and its rows are not known";
  if (!history.slice(1).every(follows)) row.refusal = "someone else changed it between two of the run's changes";
  return row;
}

/** Why a row cannot be put back, in words that hold none of its values. */
export const refusalOf = (row: UndoRow): string | undefined => row.refusal ?? flawOf(row);

export function requireUndoable(row: UndoRow): void {
  const refusal = refusalOf(row);
  if (refusal) throw new InputError(`cannot undo ${describeRow(row)}: ${refusal}`);
}

export function describeRow({ table, keyColumns, before, after }: UndoRow): string {
  const cells = Object.entries(keyOf(keyColumns, after ?? before ?? {}));
  const key = cells.map(([name, value]) => `${name} = ${typeof value === "string" ? value : canonicalJson(value)}`);
  return key.length > 0 ? `${table} (${key.join(", ")})` : `a row of ${table}`;
}

function flawOf({ keyColumns, before, after }: UndoRow): string | undefined {
  const image = after ?? before ?? {};
  if (before && after && canonicalJson(Object.keys(before).sort()) !== canonicalJson(Object.keys(after).sort())) {
    return "some of its values are not known";
  }
  const needed = before && after ? [...keyColumns, ...changedColumns(before, after)] : Object.keys(image);
  const redacted = needed.find((column) => isRedacted(before?.[column]) || isRedacted(after?.[column]));
  return redacted && `${JSON.stringify(redacted)} is redacted`;
}
