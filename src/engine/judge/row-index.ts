import { groupBy } from "../../lib/group.js";

/** Each set of columns that is asked for takes a pass over the items. Past this many, fewer columns must do. */
const MAX_INDEXES = 16;

/** The items that have keys for the same columns, by those keys. */
interface Partition<T> {
  columns: string[];
  buckets: Map<string, T[]>;
}

/** Finds the rows that may hold some values, without a pass over all rows for each question. */
export class RowIndex<T> {
  private readonly indexes = new Map<string, Partition<T>[]>();
  private readonly keys = new Map<string, (string | undefined)[]>();
  private shared: string[] | undefined;

  /** `keyOf` gives undefined for a cell that may hold anything. */
  constructor(
    private readonly items: readonly T[],
    private readonly keyOf: (item: T, column: string) => string | undefined,
  ) {}

  /** Lists that hold, each in the items' order, every item with these keys by column, and perhaps others. */
  buckets(wanted: ReadonlyMap<string, string | undefined>): T[][] {
    const asked = [...wanted.keys()].filter((column) => wanted.get(column) !== undefined).sort();
    this.shared = this.shared?.filter((column) => asked.includes(column)) ?? asked;
    const columns = this.indexes.size < MAX_INDEXES || this.indexes.has(JSON.stringify(asked)) ? asked : this.shared;
    return this.indexOn(columns)
      .map((partition) => partition.buckets.get(JSON.stringify(partition.columns.map((column) => wanted.get(column)))))
      .filter((bucket) => bucket !== undefined);
  }

  private keysOf(column: string): (string | undefined)[] {
    const keys = this.keys.get(column) ?? this.items.map((item) => this.keyOf(item, column));
    this.keys.set(column, keys);
    return keys;
  }

  private indexOn(columns: string[]): Partition<T>[] {
    const name = JSON.stringify(columns);
    const known = this.indexes.get(name);
    if (known) return known;
    const keyed = (place: number): string[] => columns.filter((column) => this.keysOf(column)[place] !== undefined);
    const index = [...groupBy(this.items.keys(), (place) => JSON.stringify(keyed(place))).values()].map((places) => {
      const own = keyed(places[0] as number);
      const groups = groupBy(places, (place) => JSON.stringify(own.map((column) => this.keysOf(column)[place])));
      const itemsAt = (group: number[]): T[] => group.map((place) => this.items[place] as T);
      return { columns: own, buckets: new Map([...groups].map(([key, group]) => [key, itemsAt(group)])) };
    });
    this.indexes.set(name, index);
    return index;
  }
}
