// Checks some entries as `audit verify` would, for whatever shows or exports them.

import type { Json } from "../lib/json.js";
import type { Sql } from "../store/db.js";
import type { Batch } from "./chain.js";
import { checkContent, checkRunRows } from "./content.js";
import { checkIntact, checkLink, entryInserted, firstFlaw, headAltered, isSealedAs, Signers } from "./flaw.js";
import { type PayloadState, Removals } from "./removals.js";
import type { EntryDetail, Flaw, ListedEntry } from "./schemas.js";
import { batchesBefore, batchesOfEntries, type EntryWithRun, readEntries, unsealedAmong } from "./sql/chain.js";
import { idsOfRun } from "./sql/reads.js";

const IDS_PER_READ = 500;

export interface Inspected {
  stored: EntryWithRun;
  /** Absent until it is sealed. */
  batch: Batch | undefined;
  payloadState: PayloadState;
  flaw: Flaw | null;
}

export class Inspector {
  private readonly removals: Removals;
  private lastRemoval: Inspected | undefined;

  /** Without `trusted`, any key may have signed. */
  constructor(
    private readonly sql: Sql,
    private readonly trusted?: Set<string>,
  ) {
    this.removals = new Removals(sql);
  }

  /** Those of the entries that exist. Ascending ids come in their order. */
  async *inspect(ids: number[]): AsyncGenerator<Inspected> {
    for (let at = 0; at < ids.length; at += IDS_PER_READ) yield* this.inspectSome(ids.slice(at, at + IDS_PER_READ));
  }

  private async *inspectSome(ids: number[]): AsyncGenerator<Inspected> {
    const { sql } = this;
    // In this order, an entry that is sealed meanwhile is in both, and never in neither.
    const unsealed = await unsealedAmong(sql, ids);
    const batches = await batchesOfEntries(sql, ids);
    const flawOf = await this.flawsOf(batches);
    for await (const stored of readEntries(sql, ids)) {
      const batch = batches.find(({ entryIds }) => entryIds.includes(stored.id));
      const payloadState = await this.payloadStateOf(stored);
      const own = await firstFlaw(async () => {
        if (batch && !isSealedAs(stored, batch, batch.entryIds.indexOf(stored.id))) headAltered(stored);
        if (!batch && !unsealed.has(stored.id)) entryInserted(stored.id);
        await checkContent(sql, stored, payloadState);
      });
      yield { stored, batch, payloadState, flaw: own ?? flawOf.get(batch) ?? null };
    }
  }

  /** An expiry or erasure that does not verify excuses nothing. */
  private async payloadStateOf(entry: EntryWithRun): Promise<PayloadState> {
    const state = await this.removals.stateOf(entry);
    if (state === "kept" || entry.removedBy === null || state === "missing") return state;
    if (this.lastRemoval?.stored.id !== entry.removedBy)
      for await (const removal of this.inspect([entry.removedBy])) this.lastRemoval = removal;
    const { flaw } = this.lastRemoval as Inspected;
    return flaw && flaw.kind !== "key_untrusted" ? "missing" : state;
  }

  private async flawsOf(batches: Batch[]): Promise<Map<Batch | undefined, Flaw | null>> {
    const before = await batchesBefore(
      this.sql,
      batches.map(({ batch }) => batch),
    );
    const flaws = new Map<Batch | undefined, Flaw | null>();
    for (const batch of batches) {
      const flaw = await firstFlaw(() => {
        checkLink(batch, before.get(batch.batch));
        checkIntact(batch);
        if (!this.trusted) return;
        const signers = new Signers(this.trusted);
        signers.note(batch.key);
        signers.check();
      });
      flaws.set(batch, flaw);
    }
    return flaws;
  }
}

export function listed({ stored, batch, payloadState, flaw }: Inspected): ListedEntry {
  const { id, at, kind, scope, actor, run } = stored;
  return { id, at, kind, scope, actor, runId: run?.id ?? null, sealed: Boolean(batch && !flaw), flaw, payloadState };
}

export function detailOf(entry: Inspected): EntryDetail {
  let payload: Json = entry.stored.payload;
  try {
    payload = JSON.parse(payload ?? "null");
  } catch {
    // Its flaw says why.
  }
  return { ...listed(entry), payload };
}

export async function flawsOfRun(sql: Sql, pk: number, trusted?: Set<string>): Promise<Flaw[]> {
  const flaws = [];
  for await (const { flaw } of new Inspector(sql, trusted).inspect(await idsOfRun(sql, pk))) flaws.push(flaw);
  flaws.push(await firstFlaw(() => checkRunRows(sql, pk)));
  return flaws.filter((flaw) => flaw !== null);
}
