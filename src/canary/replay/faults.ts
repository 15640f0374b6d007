// Seeded faults. In each the tools answer as they did, and the database ends up wrong.

import { hash } from "node:crypto";
import { groupBy } from "../../lib/group.js";
import { canonicalJson, type Json, type Row } from "../../lib/json.js";
import type { RowChange } from "../../model/change.js";
import type { Domain, RecordedRun, Task } from "../../packs/format.js";
import { keyOf, startingRows } from "../../packs/pack.js";

export interface Fault {
  name: "lost-write" | "wrong-value" | "stray-write";
  apply(): RecordedRun["calls"];
}

/** Every fault that is sure to miss the reference state, in an order that the task's id fixes. */
export function faultsOf(domain: Domain, task: Task, { calls }: RecordedRun): Fault[] {
  const edit = (change: (changes: RowChange[], isLast: boolean) => RowChange[]) => () =>
    calls.map((call) => ({ ...call, changes: change(call.changes, call === calls.at(-1)) }));
  const faults: Fault[] = [];
  const all = calls.flatMap((call) => call.changes);
  for (const history of groupBy(all, ({ table, key }) => canonicalJson([table, key])).values()) {
    const [{ before, table }, last] = [history[0] as RowChange, history.at(-1) as RowChange];
    const { key = [], ignore = [] } = domain.tables[table] ?? {};
    const changed = Object.keys({ ...before, ...last.after }).filter(
      (column) => !ignore.includes(column) && unordered(before?.[column]) !== unordered(last.after?.[column]),
    );
    if (changed.length === 0) continue;
    faults.push({ name: "lost-write", apply: edit((changes) => changes.filter((one) => !history.includes(one))) });
    for (const column of changed.filter((name) => !key.includes(name))) {
      const value = another(last.after?.[column]);
      if (value === undefined) continue;
      const wrong = { ...last, after: { ...last.after, [column]: value } };
      faults.push({
        name: "wrong-value",
        apply: edit((changes) => changes.map((one) => (one === last ? wrong : one))),
      });
    }
  }
  for (const [table, { key }] of calls.length > 0 ? Object.entries(domain.tables) : []) {
    const rows = [
      ...startingRows(domain, task, table),
      ...all.flatMap((one) => (one.table === table && one.after ? [one.after] : [])),
    ];
    const after = strayRow(rows, key[0] as string);
    if (!after) continue;
    const stray: RowChange = { table, op: "insert", key: keyOf(key, after), before: null, after };
    faults.push({ name: "stray-write", apply: edit((changes, isLast) => (isLast ? [...changes, stray] : changes)) });
  }
  // First by kind, so that each kind gets its third of the tasks however many faults it offers.
  const ranked = faults.map((fault, index) => ({ fault, rank: draw(task, fault.name) + draw(task, index) }));
  return ranked.sort((a, b) => (a.rank < b.rank ? -1 : 1)).map(({ fault }) => fault);
}

function draw(task: Task, what: string | number): string {
  return hash("sha1", `${task.id}\n${what}`);
}

function unordered(value: Json | undefined): string | undefined {
  return Array.isArray(value) ? value.map(canonicalJson).sort().join() : JSON.stringify(value);
}

/** A different value of the same type. */
function another(value: Json | undefined): Json | undefined {
  if (typeof value === "boolean") return !value;
  if (typeof value === "number") return value + 1 === value ? undefined : value + 1;
  if (typeof value !== "string") return undefined;
  if (/^\d{4}-\d\d-\d\d/.test(value)) return value.replace(/^\d{4}/, (year) => String(Number(year) + 4));
  return /^[1-9][\d.]*$/.test(value) ? `1${value}` : `${value}-x`;
}

/** A copy of the last row, under a key that no row has. */
function strayRow(rows: Row[], keyColumn: string): Row | undefined {
  const model = rows.at(-1);
  const taken = new Set(rows.map((row) => row[keyColumn]));
  let key = model?.[keyColumn];
  if (typeof key === "boolean") return undefined;
  do key = another(key);
  while (key !== undefined && taken.has(key));
  return key === undefined ? undefined : { ...model, [keyColumn]: key };
}
