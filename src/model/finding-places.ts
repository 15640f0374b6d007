// Which cell of which change a finding is about. The console runs this too, so it imports only types.

import type { Json, Row } from "../lib/json.js";
import type { RowChange, RunChange } from "./change.js";
import type { Finding } from "./verdict.js";

export const cellOf = (row: Row | null, column: string): Json | undefined =>
  row && Object.hasOwn(row, column) ? row[column] : undefined;

export function changesColumn({ op, before, after }: RowChange, column: string): boolean {
  if (op !== "update") return true;
  const value = cellOf(after, column);
  return value !== undefined && JSON.stringify(value) !== JSON.stringify(cellOf(before, column));
}

/** Key 7 and key "7" are the same row. */
export function rowName(table: string | null, key: Row | null): string {
  const cells = Object.entries(key ?? {}).map(([column, value]) => [
    column,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
  return JSON.stringify([table, cells.sort()]);
}

/**
 * The change that each finding is about. A row may be written many times in a run: the finding goes to the last
 * write of its column by its own call, or the nearest to that. A write that is missing has none.
 */
export function placeFindings(findings: Finding[], changes: RunChange[]): Map<Finding, RunChange> {
  if (findings.length === 0) return new Map();
  const byRow = new Map<string, RunChange[]>();
  for (const change of changes) {
    const name = rowName(change.table, change.key);
    const writes = byRow.get(name) ?? [];
    writes.push(change);
    byRow.set(name, writes);
  }
  const narrow = (list: RunChange[], wanted: (change: RunChange) => boolean): RunChange[] =>
    list.some(wanted) ? list.filter(wanted) : list;
  const places = new Map<Finding, RunChange>();
  for (const finding of findings) {
    const { call, column, kind } = finding;
    if (kind === "missing_effect" && column === null) continue;
    const ofRow = byRow.get(rowName(finding.table, finding.key)) ?? [];
    const ofCall = narrow(ofRow, (change) => change.call === call);
    const change = narrow(ofCall, (candidate) => column === null || changesColumn(candidate, column)).at(-1);
    if (change) places.set(finding, change);
  }
  return places;
}
