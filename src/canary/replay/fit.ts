import { InputError } from "../../lib/errors.js";
import { canonicalJson, type Row } from "../../lib/json.js";
import type { Domain, RecordedRun, Task } from "../../packs/format.js";
import { keyOf, startingRows } from "../../packs/pack.js";

/** Refuses a run whose changes no database could make from its task's start. Played, it would look like lost changes. */
export function checkFit(domain: Domain, task: Task, run: RecordedRun): void {
  const keysOf = new Map<string, Set<string>>();
  for (const { table, op, key, before, after } of run.calls.flatMap((call) => call.changes)) {
    const refuse = (why: string) => new InputError(`run "${run.id}" cannot be played: its ${op} in ${table} ${why}`);
    const columns = Object.hasOwn(domain.tables, table) ? domain.tables[table]?.key : undefined;
    if (!columns) throw refuse(`names no table of domain "${task.domain}"`);
    const idOf = (row: Row | null) => canonicalJson(keyOf(columns, { ...key, ...row }));
    const keys =
      keysOf.get(table) ?? new Set(startingRows(domain, task, table).map((row) => canonicalJson(keyOf(columns, row))));
    keysOf.set(table, keys);
    if (op === "truncate") keys.clear();
    if ((op === "update" || op === "delete") && !keys.delete(idOf(before)))
      throw refuse(`is of ${idOf(before)}, which is not there`);
    if (op !== "insert" && op !== "update") continue;
    if (keys.has(idOf(after))) throw refuse(`is of ${idOf(after)}, which is there already`);
    keys.add(idOf(after));
  }
}
