// Which columns a rule set speaks of, as far as its text tells.
import type { RuleSet } from "./rule-set.js";

export interface ColumnUse {
  /** Some rule reads it, or says what it must hold. */
  read: Set<string>;
  /** It is named under `ignore`, `unordered` or `mayChange`. */
  free: Set<string>;
}

/**
 * By the table's real name. What `copy` compares, and what a table holds whose name is worked out, depends on the
 * run: `explain` has those among its comparisons.
 */
export function columnUse({ program }: RuleSet): Map<string, ColumnUse> {
  const tables = new Map<string, ColumnUse>();
  for (const { mention } of program.mentions) {
    if (!("table" in mention)) continue;
    const use = tables.get(mention.table) ?? { read: new Set(), free: new Set() };
    tables.set(mention.table, use);
    if (mention.column !== undefined) use[mention.free ? "free" : "read"].add(mention.column);
  }
  return tables;
}
