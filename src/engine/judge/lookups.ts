import { canonicalJson, type Json, type Row } from "../../lib/json.js";
import type { ColumnTypes } from "../../model/column-type.js";
import type { Lookup, LookupRequest } from "../../model/evidence.js";
import { fingerprint } from "../cel/equality.js";
import { NotKnown } from "../cel/halt.js";
import { castable } from "../values/typed.js";

export type Answer = (request: LookupRequest) => Lookup;

const MAX_LOOKUPS = 2000;

/** The lookups that the evidence holds, and those that it turns out to lack. */
export class Lookups {
  readonly needs: LookupRequest[] = [];
  private readonly known: Map<string, Lookup | undefined>;

  constructor(
    lookups: Lookup[],
    private readonly answer?: Answer,
    private readonly columns: ColumnTypes = {},
  ) {
    this.known = new Map(lookups.map((lookup) => [this.identify(lookup), lookup]));
  }

  rows({ table, where, at }: LookupRequest): Row[] {
    const distinct = (values: Json[]): Json[] =>
      values.length > 1 ? [...new Map(values.map((value) => [this.spell(table, value), value])).values()] : values;
    const wanted = Object.fromEntries(
      Object.entries(where).map(([column, values]) => [column, distinct(values.map(castable))]),
    );
    const request = { table, where: wanted, at };
    const id = this.identify(request);
    if (!this.known.has(id)) {
      if (this.known.size >= MAX_LOOKUPS) throw new NotKnown(`the run needs more than ${MAX_LOOKUPS} lookups`);
      this.known.set(id, this.answer?.(request));
      if (!this.answer) this.needs.push(request);
    }
    const lookup = this.known.get(id);
    if (!lookup) throw new NotKnown(`it needs rows of ${request.table} that the evidence does not hold`);
    if (lookup.error !== undefined || !lookup.rows) {
      throw new NotKnown(
        `the lookup in ${request.table} failed: ${lookup.error?.replace(/\.$/, "") ?? "no rows came"}`,
      );
    }
    return lookup.rows;
  }

  private identify({ table, where, at }: LookupRequest): string {
    return `${at} ${table} ${this.spell(table, where)}`;
  }

  /** To a text column, "1.10" and "1.1" are two questions. */
  private spell(table: string, value: Json): string {
    return Object.hasOwn(this.columns, table) ? canonicalJson(value) : fingerprint(value);
  }
}
