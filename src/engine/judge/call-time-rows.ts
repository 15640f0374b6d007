// A table's rows as the run had left them just before one of its calls.

import { groupBy } from "../../lib/group.js";
import type { Json, Row } from "../../lib/json.js";
import type { RunChange } from "../../model/change.js";
import type { LookupRequest } from "../../model/evidence.js";
import type { TableTypes } from "../values/typed.js";
import { rowId, splitKeyChange } from "./row-history.js";
import { applyChanges, rowFinder, selectRows } from "./rows.js";

type Where = LookupRequest["where"];

export class CallTimeRows {
  private readonly keyColumns: string[];
  /** The places of each row's changes. Absent where one change may bear on another key's row. */
  private readonly byRow: Map<string, number[]> | undefined;
  private readonly find: (where: Where) => number[];

  /** `changes` are the table's. */
  constructor(
    private readonly table: string,
    private readonly changes: RunChange[],
    private readonly types: TableTypes | undefined,
  ) {
    this.keyColumns = Object.keys(changes[0]?.key ?? {});
    this.find = rowFinder(changes, ({ after }) => after, types);
    const keepKeys = changes.every((change) => Object.keys(change.key).length > 0 && splitKeyChange(change).length < 2);
    this.byRow = keepKeys ? groupBy(changes.keys(), (place) => this.idAt(place)) : undefined;
  }

  /** The changes that can bear on a lookup, given the rows that it found at the run's start. */
  changesFor(where: Where, start: Row[]): RunChange[] {
    const { byRow, changes, keyColumns, table } = this;
    if (!byRow) return changes;
    const idOf = (row: Row): string =>
      rowId(table, Object.fromEntries(keyColumns.map((name) => [name, row[name] as Json])));
    const ids = new Set([...start.map(idOf), ...this.find(where).map((place) => this.idAt(place))]);
    const places = [...ids].flatMap((id) => byRow.get(id) ?? []);
    return places.sort((a, b) => a - b).map((place) => changes[place] as RunChange);
  }

  select(where: Where, start: Row[], made: RunChange[]): Row[] {
    return selectRows(applyChanges(start, this.table, made), where, this.types);
  }

  private idAt(place: number): string {
    return rowId(this.table, (this.changes[place] as RunChange).key);
  }
}
