// Puts rows back as they were at some point, from the journal of what has changed since.

import { Decimal } from "decimal.js";
import { splitKeyChanges } from "../engine/judge/row-history.js";
import { groupBy } from "../lib/group.js";
import { canonicalJson, type Json, type Row } from "../lib/json.js";
import type { RunChange } from "../model/change.js";
import type { LookupRequest } from "../model/evidence.js";
import { keyOf } from "./assembler.js";
import { type Condition, matcher } from "./lookup-read.js";
import { endOfCommit } from "./names.js";
import type { JournalCut, JournalEntry } from "./sql/journal.js";
import { changesKey } from "./sql/journal.js";

export interface LookupQuery {
  /** Its table is named as changes name it. */
  request: LookupRequest;
  /** The sources that the run may have used. */
  sources: string[];
  run: {
    startMs: number;
    endMs: number;
    changes: RunChange[];
    /** Where the agent's clock is visibly off: the most that the database's may be ahead of it, or behind if negative. */
    skewMs?: number;
  };
  /** Where the journal cannot tell, today's rows will do. */
  orPresent?: boolean;
}

/** The changes to put back, and the time from which the journal must be whole for that. */
export type Cut = JournalCut & { fromMs: number };

/** One cut, or two where the moment that is asked for lies somewhere between them. */
export function cutsOf({ request, run }: LookupQuery, source: string): [Cut, ...Cut[]] {
  const own = run.changes.filter((change) => change.source === source);
  if (request.at === "start") {
    const first = own.length > 0 ? own.reduce((a, b) => (b.position < a.position ? b : a)) : undefined;
    const cutAt = (ms: number): Cut => {
      const afterMs = Math.floor(ms);
      return { fromPosition: first?.position, afterMs, fromMs: Math.min(afterMs, first?.committedAtMs ?? afterMs) };
    };
    return run.skewMs ? [cutAt(run.startMs), cutAt(run.startMs + run.skewMs)] : [cutAt(run.startMs)];
  }
  const last = own.length > 0 ? own.reduce((a, b) => (b.position > a.position ? b : a)) : undefined;
  if (last && request.at === "end") return [{ fromPosition: endOfCommit(last.position), fromMs: last.committedAtMs }];
  const afterMs = Math.max(Math.floor(run.endMs), last?.committedAtMs ?? 0);
  return [{ afterMs, fromMs: afterMs }];
}

/** The least cut that takes in all the given ones. */
export function widestCut(cuts: JournalCut[]): JournalCut {
  return {
    fromPosition: cuts.flatMap(({ fromPosition }) => fromPosition ?? []).sort()[0],
    afterMs: cuts.flatMap(({ afterMs }) => afterMs ?? []).sort((a, b) => a - b)[0],
  };
}

export function isAfter({ position, committedAtMs }: JournalEntry, { fromPosition, afterMs }: JournalCut): boolean {
  return (fromPosition !== undefined && position >= fromPosition) || (afterMs !== undefined && committedAtMs > afterMs);
}

/** What a key held before an entry: a row, or nothing. */
interface Past {
  entry: JournalEntry;
  key: string;
  row: Row | null;
}

export type Rewind = (present: Row[], conditions: Condition[], cut: JournalCut) => Row[] | string;

/** Indexes one table's entries for many lookups on the same columns. The result is rows, or why there are none. */
export function rewinder(keyColumns: string[] | null, entries: JournalEntry[]): Rewind {
  const keyText = (row: Row): string => canonicalJson(keyOf(keyColumns, row));
  const truncates = entries.filter(({ op }) => op === "truncate");
  // Rows may swap keys within a commit, so a row that arrives at a key does not show that the key was free.
  const commits = groupBy(entries, ({ position }) => endOfCommit(position));
  const pasts = [...commits.values()]
    .flatMap((commit) => (commit.some(changesKey) ? splitKeyChanges(commit.map(withAfter)) : commit))
    .map((entry): Past => ({ entry, key: canonicalJson(entry.key), row: entry.before }));
  const byKey = groupBy(pasts, ({ key }) => key);
  const matchPast = matcher(
    pasts.filter(({ row }) => row),
    ({ row }) => row as Row,
  );

  return (present, conditions, cut) => {
    if (truncates.some((entry) => isAfter(entry, cut))) return "the table has been truncated since";
    if (!keyColumns && entries.some((entry) => isAfter(entry, cut)))
      return "the table has no key, and has changed since";
    const earliest = (key: string): Past | undefined => byKey.get(key)?.find(({ entry }) => isAfter(entry, cut));
    const kept = byKey.size === 0 ? present : present.filter((row) => !earliest(keyText(row)));
    const restored = matchPast(conditions).filter((past) => earliest(past.key) === past);
    return [...kept, ...restored.map(({ row }) => row as Row)];
  };
}

/** The journal has an after-image only where the key changed, and entries of earlier releases have none. */
function withAfter(entry: JournalEntry): JournalEntry & { table: string; after: Row | null } {
  return {
    ...entry,
    table: "",
    after: entry.op === "delete" ? null : (entry.after ?? { ...entry.before, ...entry.key }),
  };
}

export function keyOrder(columns: { name: string; numeric: boolean }[]): (a: Row, b: Row) => number {
  return (a, b) => {
    for (const { name, numeric } of columns) {
      const order = compare(a[name] ?? null, b[name] ?? null, numeric);
      if (order !== 0) return order;
    }
    return 0;
  };
}

function compare(a: Json, b: Json, numeric: boolean): number {
  if (typeof a === "number" && typeof b === "number") return a - b;
  const [left, right] = [a, b].map((value) => (typeof value === "string" ? value : canonicalJson(value))) as [
    string,
    string,
  ];
  if (numeric && /^-?\d/.test(left) && /^-?\d/.test(right)) return new Decimal(left).comparedTo(right);
  return left < right ? -1 : Number(left > right);
}
