// Decides which of a call's changed rows answers which of its contract's promises.
import { groupBy } from "../../lib/group.js";
import { NotKnown, orNotKnown } from "../cel/halt.js";
import type { Evaluation } from "./evaluation.js";
import type { NetChange } from "./net-changes.js";
import type { PromisedWrite } from "./promised-write.js";
import { RowSearch } from "./row-search.js";

/** Among more rows than this, a promise that no row keeps is set against the likeliest few alone. */
const MAX_COMPARED = 64;
const LIKELIEST = 8;

export class Pairing {
  readonly claimed = new Set<NetChange>();
  private readonly byTable: Map<string, NetChange[]>;
  private readonly searches = new Map<string, RowSearch>();
  /** No free row is known to keep these. */
  private readonly unkept = new Set<PromisedWrite>();

  constructor(
    private readonly evaluation: Evaluation,
    changes: NetChange[],
  ) {
    this.byTable = groupBy(changes, ({ table }) => table);
  }

  /** How much a promise pins down. One that says less must not take the row of one that says more. */
  strictness(promise: PromisedWrite): number {
    const [sample] = this.searchFor(promise).rows;
    return sample ? promise.whereClues().length + promise.valueClues(sample).length : 0;
  }

  /** Claims a row that is just as promised, if there is one. */
  takeExact(promise: PromisedWrite): NetChange[] {
    let unknown = 0;
    for (const change of this.likely(promise)) {
      const misses = promise.picks(change) ? this.countMisses(promise, change) : Infinity;
      if (misses === 0) return this.claim([change]);
      if (misses === undefined && ++unknown === LIKELIEST) break;
    }
    this.unkept.add(promise);
    return [];
  }

  /** Claims the row that fits best, or with `many` each that `where` picks. */
  take(promise: PromisedWrite): NetChange[] {
    const candidates = this.candidates(promise);
    if (promise.write.many || candidates.length < 2) return this.claim(candidates);
    return this.claim([this.nearest(promise, candidates).change as NetChange]);
  }

  /** How many values the free row that fits best has wrong. */
  distance(promise: PromisedWrite): number {
    return this.nearest(promise, this.candidates(promise)).misses;
  }

  private candidates(promise: PromisedWrite): NetChange[] {
    const search = this.searchFor(promise);
    if (this.unkept.has(promise) && search.rows.length > MAX_COMPARED) return this.likeliest(promise, search);
    return [...search.find(promise.whereClues())].filter((change) => promise.picks(change));
  }

  private nearest(promise: PromisedWrite, candidates: NetChange[]): { change?: NetChange; misses: number } {
    let best: { change?: NetChange; misses: number } = { misses: Number.MAX_SAFE_INTEGER };
    for (const change of candidates) {
      // A row that may be right goes before one that is wrong, and after one that is right.
      const misses = this.countMisses(promise, change) ?? 0.5;
      if (misses < best.misses) best = { change, misses };
      if (misses === 0) break;
    }
    return best;
  }

  private likely(promise: PromisedWrite): Iterable<NetChange> {
    const search = this.searchFor(promise);
    const [sample] = search.rows;
    return sample ? search.find([...promise.whereClues(), ...promise.valueClues(sample)]) : [];
  }

  /** A few rows that may have all of the promised values, one with each of them, and any other. */
  private likeliest(promise: PromisedWrite, search: RowSearch): NetChange[] {
    const where = promise.whereClues();
    const clues = promise.valueClues(search.rows[0] as NetChange);
    const found = new Set<NetChange>();
    for (const some of [clues, ...clues.map((clue) => [clue]), []]) {
      let count = 0;
      for (const change of search.find([...where, ...some])) {
        if (!promise.picks(change)) continue;
        found.add(change);
        if (some !== clues || ++count === LIKELIEST) break;
      }
    }
    return [...found];
  }

  /** Undefined where that is not known. */
  private countMisses(promise: PromisedWrite, change: NetChange): number | undefined {
    const misses = orNotKnown(() => promise.misses(...promise.images(change)));
    this.evaluation.world.spend(1);
    return misses instanceof NotKnown ? undefined : misses.length;
  }

  private searchFor(promise: PromisedWrite): RowSearch {
    const { table, write } = promise;
    const name = `${write.op} ${table}`;
    const known = this.searches.get(name);
    if (known) return known;
    const rows = (this.byTable.get(table) ?? []).filter((change) => promise.allows(change));
    const search = new RowSearch(this.evaluation, table, rows, this.claimed);
    this.searches.set(name, search);
    return search;
  }

  private claim(changes: NetChange[]): NetChange[] {
    for (const change of changes) this.claimed.add(change);
    return changes;
  }
}
