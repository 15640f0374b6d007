// The same effect twice.

import type { Json } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import { fingerprint, isNumeric } from "../cel/equality.js";
import { microsOf } from "../cel/time.js";
import { cell, type NetChange } from "../judge/net-changes.js";
import { nameRow } from "../judge/wording.js";
import { movesMoney } from "./amounts.js";
import { type Inspection, leavesOf } from "./inspection.js";
import { intentOf, isBookkeeping, isIdentifier, plainName, wordsOf } from "./names.js";

const RULE = "stock.repeated-effect";
const MAX_ROWS = 200;

export function findRepeats(inspection: Inspection): void {
  const earlier = new Map<string, NetChange[]>();
  for (const call of inspection.calls) {
    const rows = inspection.rowsOf(call);
    if (!call.ok || rows.length === 0 || rows.length > MAX_ROWS || call.args === undefined) continue;
    findTwins(inspection, call, rows);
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
  const effects = (rows: NetChange[]): NetChange[] =>
    rows.filter((row) => row.op !== "update" || inspection.changedColumns(row).length > 0);
  const [before, again] = [effects(first), effects(second)];
  // A second call that found less to do was idempotent, whatever it logged.
  if (again.length < before.length && before.every(({ op }) => op !== "insert" || again.length === 0)) return undefined;
  const isIdempotent =
    again.length < before.length && again.every(({ table }) => /audit|log|history|event/.test(table));
  const isStanding = ({ id, steps }: NetChange): boolean =>
    inspection.evaluation.net.get(id)?.steps.at(-1) === steps.at(-1);
  return again.find((row) =>
    before.some((other) => {
      if (other.table !== row.table || other.op !== row.op) return false;
      // The first row may have been withdrawn to make room for the second.
      if (row.op === "insert") return !isIdempotent && before.every((made) => made.op !== "insert" || isStanding(made));
      const isSameStep = (column: string): boolean =>
        stepOf(row, column) !== 0 &&
        stepOf(row, column) === stepOf(other, column) &&
        fingerprint(cell(other.after, column) ?? null) === fingerprint(cell(row.before, column) ?? null);
      return row.id === other.id && inspection.changedColumns(row).some(isSameStep);
    }),
  );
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
    said.some(([name, value]) => /count|quantity|qty|times|copies|^num/i.test(name) && Number(value) > 1);
  if (asksForSeveral) return;
  const times = new Set(said.map(([, value]) => microsOf(value)));
  const seen = new Set<string>();
  for (const { op, table, key, after } of rows) {
    if (op !== "insert" || Object.keys(key).length > 1) continue;
    const isContent = ([column, value]: [string, Json]): boolean =>
      !(Object.hasOwn(key, column) && isIdentifier(column)) &&
      (!isBookkeeping(column) || times.has(microsOf(value) ?? 0n));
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
  inspection.note(RULE, call, ["rows", rows.find(({ op }) => op === "insert")?.table ?? ""]);
}

/** What a run takes back or does over has often left a trace: a withdrawn row, or two entries on the books. */
export function findUndoneWork(inspection: Inspection): void {
  const madeBy = new Map<string, Call>();
  const booked = new Set<string>();
  for (const call of inspection.calls.filter(({ ok }) => ok)) {
    for (const row of inspection.rowsOf(call).slice(0, MAX_ROWS)) {
      const { id, op, table, key } = row;
      const maker = madeBy.get(id);
      if (op === "insert") madeBy.set(id, call);
      if (op !== "update" || inspection.changedColumns(row).length === 0) continue;
      const isBooked =
        movesMoney(inspection, call, row) &&
        intentOf(call) === "writes" &&
        /^(update|modify|change|edit|set)$/.test(wordsOf(call.tool)[0] ?? "");
      const isRedone = isBooked && booked.has(call.tool + id);
      if (isBooked) booked.add(call.tool + id);
      const isWithdrawn = maker && wordsOf(call.tool).some((word) => /^(cancel|void|delete)$/.test(word));
      if (!isRedone && !isWithdrawn) continue;
      const name = nameRow(inspection.evaluation.tables.shortName(table), key);
      const message = isWithdrawn
        ? `${call.tool} withdrew ${name}, which ${maker.tool} had made in the same run.`
        : `${call.tool} changed ${name} a second time, and each change added an amount to it.`;
      inspection.noteConduct("stock.undone-work", call, [table], { kind: "extra_effect", table, key, message });
    }
  }
}
