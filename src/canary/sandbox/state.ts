import { canonicalJson, type Row } from "../../lib/json.js";
import type { RowChange } from "../../model/change.js";
import { keyOf } from "../../packs/pack.js";

/** Rows by table. */
export type State = Record<string, Row[]>;

/** The changes that lead from one state to another. */
export function changesBetween(from: State, to: State, keyColumns: (table: string) => string[]): RowChange[] {
  return [...new Set([...Object.keys(from), ...Object.keys(to)])].flatMap((table) => {
    if (from[table] === to[table] || JSON.stringify(from[table]) === JSON.stringify(to[table])) return [];
    const columns = keyColumns(table);
    const byKey = (rows: Row[] = []) => new Map(rows.map((row) => [canonicalJson(keyOf(columns, row)), row]));
    const [old, current] = [byKey(from[table]), byKey(to[table])];
    return [...new Set([...current.keys(), ...old.keys()])].flatMap((id): RowChange[] => {
      const [before = null, after = null] = [old.get(id), current.get(id)];
      if (canonicalJson(before) === canonicalJson(after)) return [];
      const op = before ? (after ? "update" : "delete") : "insert";
      return [{ table, op, key: keyOf(columns, (after ?? before) as Row), before, after }];
    });
  });
}
