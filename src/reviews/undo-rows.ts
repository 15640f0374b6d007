// Which rows an undo puts back, and whether it can.

import { keyOf } from "../capture/assembler.js";
import { InputError } from "../lib/errors.js";
import { canonicalJson, exactNumber, type Json, type Row } from "../lib/json.js";
import type { RunChange } from "../model/change.js";
import { REDACTED_PREFIX } from "../model/protocol.js";

/** A row before a run's first change to it, and after its last. */
export interface UndoRow {
  source: string;
  table: string;
  keyColumns: string[];
  /** Every key that it has had. */
  keys: Row[];
  before: Row | null;
  after: Row | null;
  /** Why it cannot be put back. */
  refusal?: string;
}

export const isRedacted = (value: unknown): boolean => canonicalJson(value).includes(`"${REDACTED_PREFIX}`);

export function changedColumns(before: Row, after: Row): string[] {
  return Object.keys(before).filter((column) => canonicalJson(before[column]) !== canonicalJson(after[column]));
}

/** In the order in which to put them back. Unlike the judge's fold, it follows a row through a change of key. */
export function rowsOf(changes: RunChange[]): UndoRow[] {
  const rows = new Set<UndoRow>();
  const byKey = new Map<string, UndoRow>();
  for (const { source, table, op, key, before, after } of changes) {
    const keyColumns = Object.keys(key);
    const idOf = (image: Row | null): string =>
      canonicalJson([source, table, keyColumns.length > 0 ? keyOf(keyColumns, image ?? key) : image]);
    const id = idOf(before);
    const earlier = before || keyColumns.length > 0 ? byKey.get(id) : undefined;
    const row = earlier ?? { source, table, keyColumns, keys: [], before, after };
    if (op === "truncate") row.refusal = "the table was truncated, and its rows are not known";
    if (earlier && canonicalJson(earlier.after) !== canonicalJson(before)) {
      row.refusal = "someone else changed it between two of the run's changes";
    }
    row.after = after;
    row.keys.push(key, keyOf(keyColumns, before ?? key));
    byKey.delete(id);
    if (after || keyColumns.length > 0) byKey.set(idOf(after), row);
    // A new row keeps its place, so that it goes only after all that came to refer to it.
    if (row.before) rows.delete(row);
    rows.add(row);
  }
  return [...rows].filter((row) => row.refusal || canonicalJson(row.before) !== canonicalJson(row.after)).reverse();
}

export function requireUndoable(row: UndoRow): void {
  const refusal = row.refusal ?? flawOf(row);
  if (refusal) throw new InputError(`cannot undo ${describeRow(row)}: ${refusal}`);
}

export function describeRow({ table, keyColumns, before, after }: UndoRow): string {
  return `${JSON.stringify(table)} ${canonicalJson(keyOf(keyColumns, after ?? before ?? {}))}`;
}

function flawOf({ keyColumns, before, after }: UndoRow): string | undefined {
  const image = after ?? before ?? {};
  if (before && after && canonicalJson(Object.keys(before).sort()) !== canonicalJson(Object.keys(after).sort())) {
    return "some of its values are not known";
  }
  const needed = before && after ? [...keyColumns, ...changedColumns(before, after)] : Object.keys(image);
  const redacted = needed.find((column) => isRedacted([before?.[column], after?.[column]]));
  if (redacted) return `${JSON.stringify(redacted)} is redacted`;
  const vague = needed.find((column) => typeof before?.[column] === "object" && holdsLongNumber(before[column]));
  return vague && `${JSON.stringify(vague)} holds digits that may have been a JSON number or a string`;
}

function holdsLongNumber(value: Json): boolean {
  if (typeof value === "string") return /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(value) && exactNumber(value) === value;
  return typeof value === "object" && value !== null && Object.values(value).some(holdsLongNumber);
}
