// A call that changed a row which nothing in it points to.

import { groupBy } from "../../lib/group.js";
import type { Call } from "../../model/call.js";
import { holdsRedacted } from "../cel/equality.js";
import type { NetChange } from "../judge/net-changes.js";
import { nameRow, PAST } from "../judge/wording.js";
import { type Inspection, isWhole, type Leaf, leavesOf, MAX_ROWS_PER_CALL } from "./inspection.js";
import { Mentions } from "./mentions.js";
import { namesTable, wordsOf } from "./names.js";

const RULE = "stock.unrelated-row";

export function findUnrelatedRows(inspection: Inspection): void {
  for (const call of inspection.calls) {
    const rows = inspection.rowsOf(call);
    if (!call.ok || rows.length === 0 || rows.length > MAX_ROWS_PER_CALL || inspection.hasContract(call)) continue;
    const said = leavesOf(call.result, "", leavesOf(call.args));
    if (call.args === undefined || call.hidden?.result || !isWhole(said)) continue;
    const writes = new CallWrites(inspection, call, rows, new Mentions(said));
    for (const [table, ofTable] of groupBy(rows, (row) => row.table)) {
      const stray = writes.strayAmong(ofTable);
      if (!stray) {
        inspection.note(RULE, call, [table]);
        continue;
      }
      const columns = stray.op === "update" ? ` (${inspection.changedColumns(stray).join(", ")})` : "";
      const row = nameRow(inspection.evaluation.tables.shortName(table), stray.key);
      const message = `${call.tool} ${PAST[stray.op]} ${row}${columns}, which neither its arguments nor its result point to.`;
      inspection.note(RULE, call, [table], { kind: "extra_effect", table, key: stray.key, message });
    }
  }
}

class CallWrites {
  /** The rows that the call made, or whose key it gave. */
  private readonly named: Set<NetChange>;
  private related: Mentions | undefined;

  constructor(
    private readonly inspection: Inspection,
    private readonly call: Call,
    private readonly rows: NetChange[],
    private readonly mentions: Mentions,
  ) {
    this.named = new Set(rows.filter((row) => row.op === "insert" || mentions.hasKeyOf(row)));
  }

  /** Among the call's rows of one table. */
  strayAmong(rows: NetChange[]): NetChange | undefined {
    const named = rows.filter((row) => this.named.has(row));
    const others = rows.filter((row) => !this.named.has(row) && this.isTellable(row));
    if (others.length === 0) return undefined;
    this.related ??= Mentions.ofRows(
      this.rows.filter((row) => this.named.has(row) || (!rows.includes(row) && this.mentions.pointsTo(row))),
    );
    const { related } = this;
    const unkeyed = others.filter((row) => !related.hasKeyOf(row));
    const isTied = (row: NetChange): boolean => this.mentions.pointsTo(row) || related.pointsTo(row);
    if (named.length > 0) return unkeyed.find((row) => !(isTied(row) && this.followsFrom(row, named)));
    const stray = unkeyed.find((row) => !isTied(row) && !this.isPickedByState(row));
    // A table's rows may all be reached through one that was only read, so the call must show that these are not.
    return stray &&
      (others.some((row) => related.hasKeyOf(row) || isTied(row)) ||
        this.asksForAnother(stray) ||
        this.isNewTable(stray))
      ? stray
      : undefined;
  }

  private isTellable(row: NetChange): boolean {
    const hasEffect = row.op === "delete" || this.inspection.changedColumns(row).length > 0;
    return hasEffect && Object.keys(row.key).length > 0 && !holdsRedacted(row.key);
  }

  /** A sibling may give way to the named row, as the last default does to a new one, and a child may follow it. */
  private followsFrom(row: NetChange, named: NetChange[]): boolean {
    const isShared = (column: string): boolean =>
      named.some(({ op, after, changed }) =>
        op === "insert"
          ? after?.[column] === true || /^(valid|effective|ended|superseded|revoked)/.test(column)
          : changed.includes(column),
      );
    return row.op === "delete" || this.inspection.changedColumns(row).some(isShared);
  }

  /** As in a call that closes all rows with `status: "stale"`. */
  private isPickedByState({ op, before, changed }: NetChange): boolean {
    const asked = new Mentions(leavesOf(this.call.args));
    return leavesOf(before).some((leaf) => (op === "delete" || changed.includes(leaf[0])) && asked.has(leaf));
  }

  /** Whether an argument gives a key of this row's table, such as `order_id`. It is not this row's. */
  private asksForAnother({ table, key }: NetChange): boolean {
    const noun = wordsOf(table).at(-1) ?? "";
    const isSerial = (value: unknown): boolean => /^\d+$/.test(`${value}`);
    const isKey = ([name, value]: Leaf): boolean =>
      wordsOf(name).at(-1) === "id" &&
      namesTable(name, noun) &&
      !holdsRedacted(value) &&
      isSerial(value) === isSerial(key.id);
    return Object.hasOwn(key, "id") && leavesOf(this.call.args).some(isKey);
  }

  private isNewTable({ table }: NetChange): boolean {
    const usual = this.inspection.profileOf(this.call.tool);
    return usual?.mostRows !== undefined && !usual.tables.includes(table);
  }
}
