import type { Row } from "../../lib/json.js";
import type { Lookup, LookupRequest } from "../../model/evidence.js";
import { fingerprint } from "../cel/equality.js";
import { NotKnown } from "../cel/halt.js";

export type Answer = (request: LookupRequest) => Lookup;

const MAX_LOOKUPS = 2000;

/** The lookups that the evidence holds, and those that it turns out to lack. */
export class Lookups {
  readonly needs: LookupRequest[] = [];
  private readonly known: Map<string, Lookup | undefined>;

  constructor(
    lookups: Lookup[],
    private readonly answer?: Answer,
  ) {
    this.known = new Map(lookups.map((lookup) => [identify(lookup), lookup]));
  }

  rows(request: LookupRequest): Row[] {
    const id = identify(request);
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
}

function identify({ table, where, at }: LookupRequest): string {
  return `${at} ${table} ${fingerprint(where)}`;
}
