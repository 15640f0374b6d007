// Finds the changed rows that may hold some values, without a pass over all rows for each question.
import type { Json } from "../../lib/json.js";
import { columnKey } from "../cel/equality.js";
import { NotKnown, orNotKnown } from "../cel/halt.js";
import type { Evaluation } from "./evaluation.js";
import type { NetChange } from "./net-changes.js";
import { RowIndex } from "./row-index.js";

/** Fewer rows are quicker to try one by one. */
const MIN_INDEXED = 8;

/** A value that the wanted row holds. */
export interface Clue {
  /** Clues of one name read the same cell. */
  name: string;
  /** Absent for a value inside a column. */
  column?: string;
  value: Json;
  read(change: NetChange): Json;
}

export class RowSearch {
  private readonly index: RowIndex<NetChange>;
  private readonly clues = new Map<string, Clue>();
  /** How many rows at the head of each of the index's lists are taken. */
  private readonly passed = new Map<NetChange[], number>();

  /** The rows are of one table. One that is added to `taken` is not found again. */
  constructor(
    private readonly evaluation: Evaluation,
    private readonly table: string,
    readonly rows: NetChange[],
    private readonly taken: ReadonlySet<NetChange> = new Set(),
  ) {
    this.index = new RowIndex(rows, (row, name) => {
      const clue = this.clues.get(name) as Clue;
      const value = orNotKnown(() => clue.read(row));
      return value instanceof NotKnown ? undefined : this.keyOf(clue, value);
    });
  }

  /** Every row that fits all clues, and maybe others. */
  *find(clues: Clue[]): Generator<NetChange> {
    for (const clue of clues) this.clues.set(clue.name, clue);
    const buckets =
      this.rows.length < MIN_INDEXED
        ? [this.rows]
        : this.index.buckets(new Map(clues.map((clue) => [clue.name, this.keyOf(clue, clue.value)])));
    for (const bucket of buckets) {
      let start = this.passed.get(bucket) ?? 0;
      while (this.taken.has(bucket[start] as NetChange)) start++;
      this.passed.set(bucket, start);
      for (let at = start; at < bucket.length; at++) {
        const row = bucket[at] as NetChange;
        if (!this.taken.has(row)) yield row;
      }
    }
  }

  private keyOf({ column }: Clue, value: Json): string | undefined {
    return columnKey(column === undefined ? undefined : this.evaluation.world.typeOf(this.table, column), value);
  }
}
