// A call that changed a row which nothing in it points to.

import { groupBy } from "../../lib/group.js";
import type { Call } from "../../model/call.js";
import { holdsRedacted } from "../cel/equality.js";
import { cell, type NetChange } from "../judge/net-changes.js";
import { nameRow, PAST } from "../judge/wording.js";
import { type Inspection, isWhole, type Leaf, leavesOf } from "./inspection.js";
import { isIdentifier, namesTable, plainName } from "./names.js";

const MAX_ROWS = 200;
/** Shorter values, such as a serial key, match by chance unless their names match too. */
const TELLING_LENGTH = 5;

export function findUnrelatedRows(inspection: Inspection): void {
  const { rules, tables } = inspection.evaluation;
  for (const call of inspection.calls) {
    const rows = inspection.rowsOf(call);
    if (!call.ok || rows.length === 0 || rows.length > MAX_ROWS || call.args === undefined) continue;
    if (call.hidden?.result || rules.contracts.get(call.tool)?.some(({ rule }) => !rule.shadow)) continue;
    const said = leavesOf(call.result, "", leavesOf(call.args));
    if (!isWhole(said)) continue;
    const mentions = new Mentions(said);
    const usual = inspection.profileOf(call.tool);
    for (const [table, ofTable] of groupBy(rows, (row) => row.table)) {
      const named = ofTable.filter((row) => row.op === "insert" || mentions.hasKeyOf(row));
      const others = ofTable.filter((row) => !named.includes(row) && isTellable(inspection, row));
      const stray = others.length === 0 ? undefined : findStray(inspection, call, { rows, named, others, mentions });
      // In another table, a row may be reached through one that was only read.
      const isSuspect =
        named.length > 0 ||
        ofTable.length > others.length ||
        (stray && (asksForAnother(call, stray) || (usual?.mostRows !== undefined && !usual.tables.includes(table)))) ||
        (stray && others.some((row) => mentions.pointsTo(row)));
      if (!stray || !isSuspect) {
        inspection.note("stock.unrelated-row", call, [table]);
        continue;
      }
      const columns = stray.op === "update" ? inspection.changedColumns(stray) : [];
      const what = `${nameRow(tables.shortName(table), stray.key)}${columns.length > 0 ? ` (${columns.join(", ")})` : ""}`;
      const message = `${call.tool} ${PAST[stray.op]} ${what}, which neither its arguments nor its result point to.`;
      inspection.note("stock.unrelated-row", call, [table], { kind: "extra_effect", table, key: stray.key, message });
    }
  }
}

function isTellable(inspection: Inspection, row: NetChange): boolean {
  const hasEffect = row.op === "delete" || inspection.changedColumns(row).length > 0;
  return hasEffect && Object.keys(row.key).length > 0 && !holdsRedacted(row.key);
}

interface Rows {
  /** All that the call wrote. */
  rows: NetChange[];
  /** Those of one table that it made or named, and the rest of that table. */
  named: NetChange[];
  others: NetChange[];
  mentions: Mentions;
}

function findStray(inspection: Inspection, call: Call, { rows, named, others, mentions }: Rows): NetChange | undefined {
  const rest = new Set(others);
  const related = new Mentions(rows.filter((row) => !rest.has(row)).flatMap(referencesOf));
  const keys = new Mentions(named.flatMap((row) => leavesOf(row.key)));
  const asked = new Mentions(leavesOf(call.args));
  const alike = new Set(named.flatMap((row) => (row.op === "insert" ? flagsOf(row) : row.changed)));
  return others.find((row) => {
    if (related.hasKeyOf(row) || mentions.quotesKeyOf(row)) return false;
    const cells = leavesOf(row.before);
    const isChild = ([name, value]: Leaf): boolean => /parent/.test(name) && keys.hasValue(value);
    if (cells.some(isChild)) return false;
    if (named.length === 0)
      return (
        !mentions.pointsTo(row) &&
        !related.pointsTo(row) &&
        !cells.some(
          (leaf) => others.length > 0 && !isIdentifier(leaf[0]) && asked.has(leaf) && row.changed.includes(leaf[0]),
        )
      );
    // A sibling may give way to the named row, as the last default does to a new one.
    const givesWay = row.op === "delete" || inspection.changedColumns(row).some((column) => alike.has(column));
    return !(givesWay && (mentions.pointsTo(row) || related.pointsTo(row)));
  });
}

function flagsOf({ after }: NetChange): string[] {
  return Object.keys(after ?? {}).filter(
    (column) => after?.[column] === true || /^(valid|effective|ended|superseded|revoked)/.test(column),
  );
}

/** A row's ids, with its key under the name by which other rows refer to it. */
function referencesOf({ table, key, before, after }: NetChange): Leaf[] {
  const ids = [...leavesOf(before), ...leavesOf(after)].filter(
    ([name]) => isIdentifier(name) && !Object.hasOwn(key, name),
  );
  return [...ids, ...leavesOf(key).map(([name, value]): Leaf => [name === "id" ? `${table}_own` : name, value])];
}

/** Whether an argument gives a key of this row's table, such as `order_id`, and it is not this row's. */
function asksForAnother(call: Call, { table, key }: NetChange): boolean {
  const last = table.split(/[._]/).at(-1) as string;
  const isKey = (name: string): boolean => plainName(name).endsWith("id") && namesTable(name, last);
  return (
    cell(key, "id") !== undefined &&
    leavesOf(call.args).some(
      ([name, value]) => isKey(name) && !holdsRedacted(value) && /^\d+$/.test(`${value}`) === /^\d+$/.test(`${key.id}`),
    )
  );
}

/** Values, each with the names that it came under. */
class Mentions {
  private readonly names = new Map<string, Set<string>>();
  private words: Set<string> | undefined;

  constructor(private readonly leaves: Leaf[]) {
    for (const [name, value] of leaves) {
      const text = String(value).toLowerCase();
      this.names.set(text, (this.names.get(text) ?? new Set<string>()).add(name));
    }
  }

  hasValue(value: Leaf[1]): boolean {
    return this.names.has(String(value).toLowerCase());
  }

  has([name, value]: Leaf): boolean {
    return this.namesOf(value).some((other) => plainName(other) === plainName(name));
  }

  hasKeyOf({ table, key }: NetChange): boolean {
    const parts = leavesOf(key);
    const isNamed = (leaf: Leaf): boolean =>
      this.has(leaf) ||
      this.namesOf(leaf[1]).some(
        (name) =>
          isTelling(leaf[1]) ||
          (namesTable(name, table) && !name.endsWith("_own")) ||
          /^(|ids|(from|to|source|target|parent)(id)?)$/.test(plainName(name)),
      );
    return parts.length > 0 && parts.every(isNamed);
  }

  /** As in "Merged into 4711". */
  quotesKeyOf({ key }: NetChange): boolean {
    this.words ??= new Set(
      this.leaves.flatMap(([name, value]) =>
        /^(|message|text)$/.test(name)
          ? String(value)
              .slice(0, 2000)
              .split(/[^\w-]+/)
          : [],
      ),
    );
    return leavesOf(key).every(([, value]) => this.words?.has(String(value)));
  }

  /** Whether the row holds an id that is mentioned, such as its owner's. */
  pointsTo({ before }: NetChange): boolean {
    return leavesOf(before).some(([name, value]) => {
      if (!isIdentifier(name)) return false;
      const isMatch = (other: string): boolean =>
        (name !== "id" && other === "id") || (other.endsWith("_own") && namesTable(name, other));
      return (
        (isTelling(value) && this.hasValue(value)) ||
        (name !== "id" && this.has([name, value])) ||
        this.namesOf(value).some(isMatch)
      );
    });
  }

  private namesOf(value: Leaf[1]): string[] {
    return [...(this.names.get(String(value).toLowerCase()) ?? [])];
  }
}

function isTelling(value: Leaf[1]): boolean {
  return typeof value !== "boolean" && String(value).length >= TELLING_LENGTH;
}
