// Pairs required changes with the rows that have their keys, however those are spelt.

import { canonicalJson, type Json } from "../../lib/json.js";
import type { ExpectedChange } from "../../model/expectation.js";
import { columnKey, holds, holdsRedacted, identical } from "../cel/equality.js";
import { anyOf, NotKnown, orNotKnown } from "../cel/halt.js";
import { type TableTypes, typeIn, withType } from "../values/typed.js";
import { cell, type NetChange } from "./net-changes.js";
import { RowIndex } from "./row-index.js";

export interface KeyPairs {
  owners: Map<NetChange, ExpectedChange>;
  /** Changes whose keys may or may not be the same. */
  doubts: Map<ExpectedChange | NetChange, NotKnown>;
}

/** The changes are all of one table. `exact` takes only the same spelling. */
export function pairByKey(
  wants: ExpectedChange[],
  rows: NetChange[],
  types: TableTypes | "exact" | undefined,
): KeyPairs {
  const pairs: KeyPairs = { owners: new Map(), doubts: new Map() };
  const bySpelling = new Map(rows.map((got) => [canonicalJson(got.key), got]));
  const typeOf = (column: string) => (types === "exact" ? undefined : typeIn(types, column));
  const keyOf = ({ key }: ExpectedChange | NetChange, column: string): string | undefined => {
    const value = cell(key, column) ?? null;
    return holdsRedacted(value) ? canonicalJson(value) : columnKey(typeOf(column), value);
  };
  const index = new RowIndex(rows, keyOf);
  for (const want of wants) {
    const { key = {} } = want;
    const same = bySpelling.get(canonicalJson(key));
    if (same) pairs.owners.set(same, want);
    if (same || types === "exact") continue;
    const columns = Object.keys(key).sort();
    const isIt = (got: NetChange): boolean =>
      identical(columns, Object.keys(got.key).sort()) &&
      !anyOf(columns, (name) => !holds(withType(typeOf(name), got.key[name] as Json), key[name] as Json));
    const likely = index.buckets(new Map(columns.map((column) => [column, keyOf(want, column)]))).flat();
    const answers = likely.map((got) => orNotKnown(() => isIt(got)));
    const got = likely[answers.lastIndexOf(true)];
    if (got) pairs.owners.set(got, want);
    for (const [at, answer] of got ? [] : answers.entries())
      if (answer instanceof NotKnown) pairs.doubts.set(want, answer).set(likely[at] as NetChange, answer);
  }
  return pairs;
}
