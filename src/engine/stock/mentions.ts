// Whether some values, such as a call's arguments, point to a row.

import type { NetChange } from "../judge/net-changes.js";
import { type Leaf, leavesOf } from "./inspection.js";
import { isIdentifier, namesTable, plainName } from "./names.js";

/** Shorter values, such as a serial key, match by chance unless their names match too. */
const TELLING_LENGTH = 5;
const MAX_TEXT_LENGTH = 2000;
/** Under these names, a value may be the key of a row of any table. */
const ANY_KEY = /^(|ids|(from|to|source|target|parent)(id)?)$/;

/** Values, each with the names that it came under. */
export class Mentions {
  private readonly names = new Map<string, Set<string>>();

  constructor(leaves: Leaf[]) {
    for (const [name, value] of leaves) {
      this.add(name, value);
      // As in "Merged into 4711".
      if (/^(|message|text)$/.test(name))
        for (const word of String(value)
          .slice(0, MAX_TEXT_LENGTH)
          .match(/[\w-]*\d[\w-]*/g) ?? [])
          this.add("", word);
    }
  }

  /** The ids by which other rows could be tied to these. */
  static ofRows(rows: NetChange[]): Mentions {
    const references = rows.flatMap(({ table, key, before, after }) => [
      ...[...leavesOf(before), ...leavesOf(after)].filter(([name]) => isIdentifier(name) && name !== "id"),
      ...leavesOf(key).map(([name, value]): Leaf => [name === "id" ? `${table}_id` : name, value]),
    ]);
    return new Mentions(references);
  }

  private add(name: string, value: Leaf[1]): void {
    const text = String(value).toLowerCase();
    this.names.set(text, (this.names.get(text) ?? new Set<string>()).add(name));
  }

  private namesOf(value: Leaf[1]): string[] {
    return [...(this.names.get(String(value).toLowerCase()) ?? [])];
  }

  /** Whether the value came under this name, or under any if it is too long to match by chance. */
  has([name, value]: Leaf, isAlias: (other: string) => boolean = () => false): boolean {
    const isTelling = typeof value !== "boolean" && isIdentifier(name) && String(value).length >= TELLING_LENGTH;
    return this.namesOf(value).some((other) => isTelling || plainName(other) === plainName(name) || isAlias(other));
  }

  hasKeyOf({ table, key }: NetChange): boolean {
    const parts = leavesOf(key);
    const isAlias = (name: string): boolean => namesTable(name, table) || ANY_KEY.test(plainName(name));
    return parts.length > 0 && parts.every((leaf) => this.has(leaf, isAlias));
  }

  /** Whether the row holds an id that is mentioned, such as its owner's, its parent's or a second one of its own. */
  pointsTo({ table, before }: NetChange): boolean {
    return leavesOf(before).some(([name, value]) => {
      const isAlias = (other: string): boolean => other === "id" || namesTable(name, other) || namesTable(other, table);
      return name !== "id" && isIdentifier(name) && this.has([name, value], isAlias);
    });
  }
}
