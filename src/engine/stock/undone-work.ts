// What a run takes back or does over has often left a trace: a withdrawn row, or two entries on the books.

import type { Call } from "../../model/call.js";
import { nameRow } from "../judge/wording.js";
import { addsEntry } from "./amounts.js";
import { type Inspection, MAX_ROWS_PER_CALL } from "./inspection.js";
import { wordSet, wordsOf } from "./names.js";

const WITHDRAWS = wordSet("cancel void delete");
/** Such a call replaces what the last one set, where one that adds or pays may rightly be made again. */
const REPLACES = wordSet("update modify change edit set");

export function findUndoneWork(inspection: Inspection): void {
  const madeBy = new Map<string, Call>();
  const entered = new Set<string>();
  for (const call of inspection.calls.filter(({ ok }) => ok)) {
    const hasVerb = (verbs: ReadonlySet<string>): boolean => wordsOf(call.tool).some((word) => verbs.has(word));
    for (const row of inspection.rowsOf(call).slice(0, MAX_ROWS_PER_CALL)) {
      const { id, op, table, key } = row;
      if (op === "insert" && !hasVerb(WITHDRAWS)) madeBy.set(id, call);
      if (op !== "update" || inspection.changedColumns(row).length === 0) continue;
      const maker = hasVerb(WITHDRAWS) ? madeBy.get(id) : undefined;
      const isEntry = hasVerb(REPLACES) && addsEntry(inspection, call, row);
      const isRedone = isEntry && entered.has(call.tool + id);
      if (isEntry) entered.add(call.tool + id);
      if (!isRedone && !maker) continue;
      const name = nameRow(inspection.evaluation.tables.shortName(table), key);
      const message = maker
        ? `${call.tool} withdrew ${name}, which ${maker.tool} had made in the same run.`
        : `${call.tool} changed ${name} a second time, and each change added an amount to it.`;
      inspection.noteConduct("stock.undone-work", call, [table], { kind: "extra_effect", table, key, message });
    }
  }
}
