import type { Sql } from "../store/db.js";
import { type Batch, isSigned, leafOf } from "./chain.js";
import { checkContent, checkRunRows } from "./content.js";
import {
  broken,
  checkIntact,
  checkLink,
  entryInserted,
  entryRemoved,
  firstFlaw,
  headAltered,
  isSealedAs,
  Signers,
} from "./flaw.js";
import { Removals } from "./removals.js";
import type { Checkpoint, VerifyReport } from "./schemas.js";
import { BATCH_SIZE } from "./seal.js";
import {
  batchesBetween,
  checkpointAt,
  type EntryWithRun,
  firstStrayEntry,
  idOfLeaf,
  latestCheckpoint,
  readEntries,
  unsealedIds,
} from "./sql/chain.js";

const BATCHES_PER_READ = 50;

export interface VerifyOptions {
  trusted: Set<string>;
  /** Kept outside the store. */
  checkpoints?: Iterable<Checkpoint> | AsyncIterable<Checkpoint>;
}

/** Checks the whole trail, a page at a time. It only reads, and nodes may go on writing. */
export async function verifyTrail(sql: Sql, { trusted, checkpoints = [] }: VerifyOptions): Promise<VerifyReport> {
  const walk = new Walk(sql, new Signers(trusted));
  const flaw = await firstFlaw(async () => {
    await walk.sealed();
    for await (const checkpoint of checkpoints) await walk.holds(checkpoint);
    await walk.unsealed();
    await walk.leftovers();
  });
  return { ok: flaw === null, flaw, ...walk.counts };
}

class Walk {
  readonly counts = { sealed: 0, unsealed: 0, expired: 0, erased: 0, checkpoints: 0 };
  private readonly removals: Removals;

  constructor(
    private readonly sql: Sql,
    private readonly signers: Signers,
  ) {
    this.removals = new Removals(sql);
  }

  async sealed(): Promise<void> {
    const last = (await latestCheckpoint(this.sql))?.batch ?? 0;
    let head = { batch: 0, hash: "" };
    while (head.batch < last) {
      const batches = await batchesBetween(this.sql, head.batch + 1, last, BATCHES_PER_READ);
      if (batches.length === 0) broken("tail_cut", null, `batch ${last} was removed while the trail was being read`);
      for (const batch of batches) {
        checkLink(batch, head);
        checkIntact(batch);
        this.signers.note(batch.key);
        await this.entriesOf(batch);
        head = batch;
      }
    }
  }

  async holds(checkpoint: Checkpoint): Promise<void> {
    await checkCheckpoint(this.sql, checkpoint);
    this.counts.checkpoints++;
  }

  async unsealed(): Promise<void> {
    let ids: number[] = [];
    do {
      ids = await unsealedIds(this.sql, ids.at(-1) ?? 0, BATCH_SIZE);
      for await (const [entry] of this.expected(ids)) {
        await this.contentOf(entry);
        this.counts.unsealed++;
      }
    } while (ids.length === BATCH_SIZE);
  }

  /** What no walk along the chain would meet. */
  async leftovers(): Promise<void> {
    const stray = await firstStrayEntry(this.sql);
    if (stray !== undefined) entryInserted(stray);
    await checkRunRows(this.sql);
    this.signers.check();
  }

  private async entriesOf(batch: Batch): Promise<void> {
    for await (const [entry, index] of this.expected(batch.entryIds)) {
      if (!isSealedAs(entry, batch, index)) {
        const sealedAs = await idOfLeaf(this.sql, leafOf(entry));
        if (sealedAs === undefined) headAltered(entry);
        broken("entry_reordered", entry.id, `entry ${entry.id} is out of order: it was sealed as entry ${sealedAs}`);
      }
      await this.contentOf(entry);
      this.counts.sealed++;
    }
  }

  /** The entries of ascending ids, with their places. Each must be there. */
  private async *expected(ids: number[]): AsyncGenerator<[EntryWithRun, number]> {
    let index = 0;
    for await (const entry of readEntries(this.sql, ids)) {
      if (entry.id !== ids[index]) break;
      yield [entry, index++];
    }
    const id = ids[index];
    if (id !== undefined) entryRemoved(id);
  }

  private async contentOf(entry: EntryWithRun): Promise<void> {
    const state = await this.removals.stateOf(entry);
    await checkContent(this.sql, entry, state);
    if (state === "expired" || state === "erased") this.counts[state]++;
  }
}

/** Holds the store against a checkpoint that was kept outside it. */
export async function checkCheckpoint(sql: Sql, checkpoint: Checkpoint): Promise<void> {
  const name = `the checkpoint of ${checkpoint.at}`;
  if (!isSigned(checkpoint)) broken("chain_altered", null, `${name} does not match its own signature`);
  const stored = await checkpointAt(sql, checkpoint.batch);
  if (!stored) {
    const left = (await latestCheckpoint(sql))?.entries ?? 0;
    broken(
      "tail_cut",
      null,
      `the trail was cut: ${name} covers ${checkpoint.entries} entries, and only ${left} are left`,
    );
  }
  if (stored.hash !== checkpoint.hash) {
    broken("tail_cut", null, `the trail was cut or rewritten: batch ${stored.batch} differs from ${name}`);
  }
}
