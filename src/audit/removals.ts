import type { Sql } from "../store/db.js";
import { type Entry, payloadMatches } from "./chain.js";
import type { ListedEntry } from "./schemas.js";
import { readEntry } from "./sql/chain.js";

export type PayloadState = ListedEntry["payloadState"];

const CACHE_SIZE = 64;

/** Tells why a payload is gone. An entry's own word is not enough: the entry that it points at must list it. */
export class Removals {
  private readonly cache = new Map<number, { state: PayloadState; ids: Set<number> }>();

  constructor(private readonly sql: Sql) {}

  async stateOf({ id, payload, removedBy }: Entry): Promise<PayloadState> {
    if (payload !== null) return "kept";
    if (removedBy === null) return "missing";
    const { state, ids } = this.cache.get(removedBy) ?? (await this.load(removedBy));
    return ids.has(id) ? state : "missing";
  }

  private async load(id: number): Promise<{ state: PayloadState; ids: Set<number> }> {
    const entry = await readEntry(this.sql, id);
    const removes = entry && ["expiry", "erasure"].includes(entry.kind) && payloadMatches(entry);
    const removal = {
      state: entry?.kind === "expiry" ? ("expired" as const) : ("erased" as const),
      ids: new Set<number>(removes ? JSON.parse(entry.payload ?? "").entries : []),
    };
    if (this.cache.size === CACHE_SIZE) this.cache.clear();
    this.cache.set(id, removal);
    return removal;
  }
}
