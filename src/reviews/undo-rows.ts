// Which rows an undo puts back, and whether it can.

import { keyOf } from "../capture/assembler.js";
import { followRows } from "../engine/judge/row-history.js";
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

/** In the order in which to put them back. */
export function rowsOf(changes: RunChange[]): UndoRow[] {
  const places = new Map(changes.map((change, place) => [change, place]));
  // A new row goes only after all that came to refer to it.
  const turnOf = (history: RunChange[]): number =>
    places.get((history[0]?.before ? history.at(-1) : history[0]) as RunChange) as number;
  return followRows(changes)
    .sort((a, b) => turnOf(b) - turnOf(a))
    .map(undoRowOf)
    .filter((row) => row.refusal || canonicalJson(row.before) !== canonicalJson(row.after));
}

function undoRowOf(history: RunChange[]): UndoRow {
  const [{ source, table, op, key, before }, { after }] = [history[0], history.at(-1)] as [RunChange, RunChange];
  const keyColumns = Object.keys(key);
  const keys = history.flatMap((step) => [step.key, keyOf(keyColumns, step.before ?? step.key)]);
  const row: UndoRow = { source, table, keyColumns, keys, before, after };
  if (op === "truncate") row.refusal = "the table was truncated, and its rows are not known";
  if (history.slice(1).some((step, place) => canonicalJson(history[place]?.after) !== canonicalJson(step.before))) {
    row.refusal = "someone else changed it between two of the run's changes";
  }
  return row;
}

/** Why a row cannot be put back, in words that hold none of its values. */
export const refusalOf = (row: UndoRow): string | undefined => row.refusal ?? flawOf(row);

export function requireUndoable(row: UndoRow): void {
  const refusal = refusalOf(row);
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
