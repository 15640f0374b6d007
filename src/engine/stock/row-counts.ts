// A call that wrote far more rows than its tool ever did.

import { groupBy } from "../../lib/group.js";
import type { Call } from "../../model/call.js";
import { plural } from "../judge/wording.js";
import type { Inspection } from "./inspection.js";

const TIMES_THE_USUAL = 5;
const FEWEST_TOO_MANY = 10;
const TOO_MANY_FOR_ANY_TOOL = 100;

/** How many rows each call wrote, by call id, where the rules do not ignore the table. */
export function rowCounts({ evaluation }: Inspection): Map<string | null, number> {
  const { changes, changeCounts } = evaluation.evidence;
  const counts = new Map<string | null, number>();
  for (const { call, table, rows } of changeCounts ?? changes.map(({ call, table }) => ({ call, table, rows: 1 })))
    if (!evaluation.tables.ignoresTable(table)) counts.set(call, (counts.get(call) ?? 0) + rows);
  return counts;
}

export function findTooManyRows(inspection: Inspection): void {
  const counts = rowCounts(inspection);
  for (const call of inspection.calls) {
    const rows = counts.get(call.id) ?? 0;
    if (rows < FEWEST_TOO_MANY) continue;
    const most = inspection.profileOf(call.tool)?.mostRows;
    const limit = most === undefined ? TOO_MANY_FOR_ANY_TOOL : most * TIMES_THE_USUAL;
    // A long list of things to write asks for many rows.
    const isAsked =
      call.args === undefined ? most === undefined : longestList(call) * (most ?? TIMES_THE_USUAL) >= rows;
    if (rows < limit || isAsked) continue;
    const usual = most === undefined ? "" : `, where it has not been seen to write more than ${most}`;
    const message = `${call.tool} wrote ${plural(rows, "row")} in one call${usual}.`;
    const table = largestTable(inspection, call);
    inspection.note("stock.too-many-rows", call, [Math.ceil(Math.log10(rows))], {
      kind: "extra_effect",
      table,
      expected: most,
      actual: rows,
      message,
    });
  }
}

function largestTable(inspection: Inspection, call: Call): string | null {
  const counted = inspection.evaluation.evidence.changeCounts?.filter((count) => count.call === call.id);
  const byTable = [...groupBy(inspection.rowsOf(call), ({ table }) => table)];
  const counts = counted ?? byTable.map(([table, rows]) => ({ table, rows: rows.length }));
  return counts.toSorted((a, b) => b.rows - a.rows)[0]?.table ?? null;
}

function longestList({ args }: Call): number {
  const lengthOf = (value: unknown, depth: number): number => {
    if (Array.isArray(value)) return value.length;
    if (typeof value !== "object" || value === null || depth > 2) return 0;
    return Object.values(value).reduce((most: number, inner) => Math.max(most, lengthOf(inner, depth + 1)), 0);
  };
  return lengthOf(args, 0);
}
