// Follows each row through some changes. The judge and undo both build on this.

import { groupBy } from "../../lib/group.js";
import { canonicalJson, type Row } from "../../lib/json.js";
import type { RowChange, RunChange } from "../../model/change.js";
import { identical } from "../cel/equality.js";

type Step = Pick<RowChange, "table" | "op"> & Partial<RunChange>;

/** Tells a key of a table from every other. */
export function rowId(table: string, key: Row): string {
  const columns = Object.keys(key).sort();
  return JSON.stringify([table, ...columns.map((column) => key[column])]);
}

export function differs(a: Row, b: Row, column: string): boolean {
  return Object.hasOwn(a, column) && Object.hasOwn(b, column) && !identical(a[column], b[column]);
}

/** Whether two images can be of one row at one time. */
function agree(a: Row | null | undefined, b: Row | null | undefined): boolean {
  return !a || !b || !Object.keys(a).some((column) => differs(a, b, column));
}

/** An update of the key is the end of one row and the start of another. */
export function splitKeyChange<T extends Pick<RowChange, "op"> & Partial<RowChange>>(change: T): T[] {
  const { op, key, before, after } = change;
  if (op !== "update" || !key || !before || !after) return [change];
  const columns = Object.keys(key);
  if (!columns.some((column) => differs(before, after, column))) return [change];
  const keyIn = (row: Row): Row => Object.fromEntries(columns.map((name) => [name, row[name] ?? key[name] ?? null]));
  return [
    { ...change, op: "delete", key: keyIn(before), after: null },
    { ...change, op: "insert", key: keyIn(after), before: null },
  ];
}

function isKeyed({ key = {} }: Step): boolean {
  return Object.keys(key).length > 0;
}

/** Where a change finds its row, and where it leaves it. With no key, a row is known only by all of its values. */
function placesOf(change: Step): [from: string | undefined, to: string | undefined] {
  const { source = "", table, op, before, after } = change;
  if (op === "truncate") return [undefined, undefined];
  if (!isKeyed(change))
    return [before, after].map((image) => (image ? canonicalJson([source, table, image]) : undefined)) as [
      string,
      string,
    ];
  const [from, to = from] = splitKeyChange(change).map((part) => source + rowId(table, part.key as Row));
  return [from, to];
}

/** A position starts with its transaction's. A recorded run has only its calls to go by. */
function mayShareTransaction(a: Step, b: Step): boolean {
  const [first, second] = [a, b].map(({ position = "" }) => position.slice(0, position.lastIndexOf(":") + 1));
  return first === second && (first !== "" || (a.call === b.call && a.op === "update"));
}

/**
 * The changes of each row, in order. A row that is deleted and inserted again under its key is one row.
 * Under a deferrable key two rows can have one key for a while, and then their images tell them apart.
 */
export function followRows<T extends Step>(changes: readonly T[]): T[][] {
  const histories: T[][] = [];
  /** The rows that are at a place, or were deleted there. */
  const rowsAt = new Map<string, T[][]>();
  /** The change that brought a row to a key that another row may still have. */
  const arrivals = new Map<T[], T>();
  /** The keys whose first row is accounted for. */
  const settled = new Set<string>();
  const last = (history: T[]): T => history.at(-1) as T;

  function find(change: T, place: string): T[] | undefined {
    const there = rowsAt.get(place) ?? [];
    const isDeleted = (history: T[]): boolean => last(history).op === "delete";
    if (change.op === "insert") return isKeyed(change) ? there.findLast(isDeleted) : undefined;
    const same = there.findLast((history) => !isDeleted(history) && agree(last(history).after, change.before));
    if (same) return same;
    // Nobody else can have changed a row that this transaction brought here, so this is the row that was here first.
    const isNewcomer = (history: T[]): boolean => {
      const arrival = arrivals.get(history);
      return arrival !== undefined && !settled.has(place) && mayShareTransaction(arrival, change);
    };
    const others = there.filter((history) => !isNewcomer(history));
    return others.findLast((history) => !isDeleted(history)) ?? others.at(-1);
  }

  for (const change of changes) {
    const [from, to] = placesOf(change);
    const found = from === undefined ? undefined : find(change, from);
    const history = found ?? [];
    if (!found) histories.push(history);
    history.push(change);
    if (from !== undefined && !found && change.op !== "insert") settled.add(from);
    if (from !== to || (!found && change.op === "insert")) arrivals.set(history, change);
    if (found && from === to) continue;
    if (found) rowsAt.get(from as string)?.splice(rowsAt.get(from as string)?.lastIndexOf(found) as number, 1);
    if (to !== undefined) rowsAt.get(to)?.push(history) ?? rowsAt.set(to, [history]);
  }
  return histories;
}

/** Whether a row changes its key, or arrives at a key where another may be. */
function mayMeet(changes: readonly Step[]): boolean {
  const filled = new Set<string>();
  return changes.some((change) => {
    if (change.op !== "insert") return filled.has(change.table) || splitKeyChange(change).length > 1;
    filled.add(change.table);
    return false;
  });
}

/**
 * The changes with each change of key split in two, so that one row has a key at a time:
 * a row leaves its key before the row that ends up there arrives.
 */
export function splitKeyChanges<T extends Step>(changes: readonly T[]): T[] {
  if (!mayMeet(changes)) return [...changes];
  const parts = new Map(changes.map((change) => [change, splitKeyChange(change)]));
  const steps = changes.flatMap((change) => parts.get(change) as T[]);

  // A stay is the time that one row has one key.
  const stays = new Map<T, T[]>();
  for (const history of followRows(changes.filter(isKeyed))) {
    let stay: T[] = [];
    for (const step of history.flatMap((change) => parts.get(change) as T[])) {
      stay.push(step);
      stays.set(step, stay);
      if (step.op === "delete") stay = [];
    }
  }
  // A stay that began before the changes comes first, and one that outlasts them comes last.
  const turnOf = (stay: T[]): number => (stay[0]?.op !== "insert" ? 0 : stay.at(-1)?.op === "delete" ? 1 : 2);
  const placesByKey = groupBy(
    [...steps.keys()].filter((place) => isKeyed(steps[place] as T)),
    (place) => rowId((steps[place] as T).table, (steps[place] as T).key as Row),
  );
  const ordered = [...steps];
  for (const places of placesByKey.values()) {
    const ofKey = [...new Set(places.map((place) => stays.get(steps[place] as T) as T[]))];
    const inTurn = ofKey.sort((a, b) => turnOf(a) - turnOf(b)).flat();
    if (ofKey.length > 1) for (const [turn, place] of places.entries()) ordered[place] = inTurn[turn] as T;
  }
  return ordered;
}
