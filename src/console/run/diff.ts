import type { RowChange, RunChange } from "../../model/change.js";
import type { Json, Row } from "../../model/json.js";
import type { Finding } from "../../model/verdict.js";
import { plain } from "../lib/format.js";

export const isRecord = (value: Json | undefined): value is Row =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A finding that is recorded, and does not fail its run. */
export const isMild = (finding: Finding): boolean =>
  Boolean(finding.shadow || finding.mended) || finding.severity === "warning";

export const cellOf = (row: Row | null, column: string): Json | undefined =>
  row && Object.hasOwn(row, column) ? row[column] : undefined;

export function changesColumn({ op, before, after }: RowChange, column: string): boolean {
  if (op !== "update") return true;
  const value = cellOf(after, column);
  return value !== undefined && JSON.stringify(value) !== JSON.stringify(cellOf(before, column));
}

/** Key 7 and key "7" are the same row. */
function rowName(table: string | null, key: Row | null): string {
  const cells = Object.entries(key ?? {}).map(([column, value]) => [column, plain(value)]);
  return JSON.stringify([table, cells.sort()]);
}

/**
 * The change that each finding is about. A row may be written many times in a run: the finding goes to the last
 * write of its column by its own call, or the nearest to that. A write that is missing has none.
 */
export function placeFindings(findings: Finding[], changes: RunChange[]): Map<Finding, RunChange> {
  const byRow = new Map<string, RunChange[]>();
  for (const change of changes) {
    const name = rowName(change.table, change.key);
    byRow.set(name, [...(byRow.get(name) ?? []), change]);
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
