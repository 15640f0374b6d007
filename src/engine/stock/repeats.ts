// The same effect twice.

import { groupBy } from "../../lib/group.js";
import type { Json } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import { fingerprint, isNumeric } from "../cel/equality.js";
import { microsOf } from "../cel/time.js";
import { cell, type NetChange } from "../judge/net-changes.js";
import { nameRow } from "../judge/wording.js";

import { type Inspection, leavesOf, MAX_ROWS_PER_CALL } from "./inspection.js";
import { isBookkeeping, isIdentifier, plainName, wordsOf } from "./names.js";

const RULE = "stock.repeated-effect";

export function findRepeats(inspection: Inspection): void {
  const earlier = new Map<string, NetChange[]>();
  const callsByTool = groupBy(inspection.calls, ({ tool }) => tool);
  for (const call of inspection.calls) {
    const rows = inspection.rowsOf(call);
    if (!call.ok || rows.length === 0 || rows.length > MAX_ROWS_PER_CALL || call.args === undefined) continue;
    findTwins(inspection, call, rows);
    if (callsByTool.get(call.tool)?.length === 1) continue;
    const request = requestOf(call);
    const first = earlier.get(request);
    earlier.set(request, rows);
    const repeat = first && repeatOf(inspection, first, rows);
    if (!repeat) continue;
    const { table, key, op } = repeat;
    const row = nameRow(inspection.evaluation.tables.shortName(table), key);
    const what = op === "insert" ? `inserted a second row, ${row}` : `changed ${row} by the same amount again`;
    const message = `${call.tool} was called twice with the same arguments, and ${what}.`;
    inspection.noteConduct(RULE, call, ["calls", table], { kind: "extra_effect", table, key, message });
  }
}

/** A model that tries again may make up a new key for the request. */
function requestOf({ tool, args }: Call): string {
  const leaves = leavesOf(args).filter(([name]) => !/^(idempotencykey|requestid|nonce)$/.test(plainName(name)));
  return JSON.stringify([tool, ...leaves.map(([name, value]) => name + fingerprint(value)).sort()]);
}

function repeatOf(inspection: Inspection, first: NetChange[], second: NetChange[]): NetChange | undefined {
  const hasEffect = (row: NetChange): boolean => row.op !== "update" || inspection.changedColumns(row).length > 0;
  const [before, again] = [first.filter(hasEffect), second.filter(hasEffect)];
  // A second call that found less to do was idempotent, whatever it logged.
  if (again.length < before.length) return undefined;
  const start = second[0]?.steps[0]?.position ?? "";
  // The first row may have been withdrawn to make room for the second.
  const wasWithdrawn = ({ op, id, steps }: NetChange): boolean => {
    const later = inspection.evaluation.net.get(id)?.steps.find(({ call }) => call !== steps[0]?.call);
    return op === "insert" && (!inspection.evaluation.net.has(id) || (later !== undefined && later.position < start));
  };
  if (before.some(wasWithdrawn)) return undefined;
  const filled = new Set(before.filter(({ op }) => op === "insert").map(({ table }) => table));
  const byId = new Map(before.map((row) => [row.id, row]));
  return again.find((row) => {
    const other = byId.get(row.id);
    if (row.op === "insert" || !other) return row.op === "insert" && filled.has(row.table);
    const isSameStep = (column: string): boolean =>
      stepOf(row, column) !== 0 &&
      stepOf(row, column) === stepOf(other, column) &&
      fingerprint(cell(other.after, column) ?? null) === fingerprint(cell(row.before, column) ?? null);
    return inspection.changedColumns(row).some(isSameStep);
  });
}

function stepOf({ before, after }: NetChange, column: string): number {
  const [old, next] = [cell(before, column) ?? null, cell(after, column) ?? null];
  return isNumeric(old) && isNumeric(next) ? Math.round((Number(next) - Number(old)) * 1e6) : 0;
}

/** One call that inserted the same row twice, though nothing in it asks for several. */
function findTwins(inspection: Inspection, call: Call, rows: NetChange[]): void {
  const said = leavesOf(call.args);
  const asksForSeveral =
    new Set(said.map(([name]) => name)).size < said.length ||
    said.some(
      ([name, value]) =>
        wordsOf(name).some((word) => /^(count|quantity|qty|times|copies|num)$/.test(word)) && Number(value) > 1,
    );
  if (asksForSeveral) return;

  const seen = new Set<string>();
  for (const { op, table, key, after } of rows.length > 1 ? rows : []) {
    if (op !== "insert" || Object.keys(key).length > 1) continue;
    const isContent = ([column, value]: [string, Json]): boolean =>
      !(Object.hasOwn(key, column) && isIdentifier(column)) &&
      !(isBookkeeping(column) && microsOf(value) !== undefined);
    const content = Object.entries(after ?? {}).filter(isContent);
    const print = table + fingerprint(content);
    if (!seen.has(print) || content.length < 2) {
      seen.add(print);
      continue;
    }
    const row = nameRow(inspection.evaluation.tables.shortName(table), key);
    const message = `${call.tool} inserted the same row twice: ${row} differs from another only in its key.`;
    inspection.note(RULE, call, ["rows", table], { kind: "extra_effect", table, key, message });
    return;
  }
  for (const table of new Set(rows.map((row) => row.table))) inspection.note(RULE, call, ["rows", table]);
}
