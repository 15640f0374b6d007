// Finds what an export would leave out without a word: entries that were removed, or altered so that they no longer
// fall in its range. Nothing tells whose they were, so every such entry in the batches of that range is named.

import type { Sql } from "../store/db.js";
import type { Batch } from "./chain.js";
import { checkRunRows } from "./content.js";
import { checkIntact, checkLink, entryRemoved, firstFlaw, headAltered, isSealedAs } from "./flaw.js";
import type { Checkpoint, Flaw } from "./schemas.js";
import { batchesBefore, batchesBetween, entryHeads } from "./sql/chain.js";
import { batchesOfTimes, type Selection } from "./sql/reads.js";
import { checkCheckpoint } from "./verify.js";

const BATCHES_PER_READ = 50;

type Span = { first: number; last: number };

export class Omissions {
  private readonly named = new Set<number | null>();
  /** Of a run, the batches that hold its entries. Of a range, one span from the first such batch to the last. */
  private readonly spans: Span[] = [];

  constructor(
    private readonly sql: Sql,
    private readonly selection: Selection,
    private readonly lastId: number,
  ) {}

  /** Takes note of an entry that is in the export. */
  note(id: number, batch: Batch | undefined, flaw: Flaw | null): void {
    if (flaw) this.named.add(id);
    // The time of an altered entry may be false, and its batch far from the range.
    else if (batch) this.cover({ first: batch.batch, last: batch.batch });
  }

  private cover({ first, last }: Span): void {
    const span = this.spans.find((one) => this.selection.runPk === undefined || one.first === first);
    if (!span) this.spans.push({ first, last });
    else Object.assign(span, { first: Math.min(span.first, first), last: Math.max(span.last, last) });
  }

  async *flaws(checkpoints: Iterable<Checkpoint> | AsyncIterable<Checkpoint>): AsyncGenerator<Flaw> {
    for await (const check of this.checks(checkpoints)) {
      const flaw = await firstFlaw(check);
      if (flaw && (flaw.kind === "run_altered" || !this.named.has(flaw.entry))) yield flaw;
    }
  }

  private async *checks(checkpoints: Iterable<Checkpoint> | AsyncIterable<Checkpoint>): AsyncGenerator<() => unknown> {
    const { sql, selection } = this;
    if (selection.runPk === undefined) this.cover(await batchesOfTimes(sql, selection));
    else yield () => checkRunRows(sql, selection.runPk);
    for (const span of this.spans) yield* this.checksOf(span);
    // The chain vouches for all before a checkpoint. So only the last counts, and any that the numbers fall back after.
    let last: Checkpoint | undefined;
    for await (const checkpoint of checkpoints) {
      const cut = last;
      if (cut && checkpoint.batch <= cut.batch && checkpoint.hash !== cut.hash) yield () => checkCheckpoint(sql, cut);
      if (new Date(checkpoint.at) >= selection.from) last = checkpoint;
    }
    yield () => last && checkCheckpoint(sql, last);
  }

  private async *checksOf({ first, last }: Span): AsyncGenerator<() => unknown> {
    const { sql } = this;
    let before = (await batchesBefore(sql, [first])).get(first);
    for (let next = first; next <= last; next += BATCHES_PER_READ) {
      const batches = await batchesBetween(sql, next, Math.min(next + BATCHES_PER_READ - 1, last), BATCHES_PER_READ);
      const ids = batches.flatMap(({ entryIds }) => entryIds);
      const heads = new Map((await entryHeads(sql, ids)).map((head) => [head.id, head]));
      for (const batch of batches) {
        yield () => checkLink(batch, before);
        yield () => checkIntact(batch);
        before = batch;
        for (const [index, id] of batch.entryIds.entries()) {
          const head = heads.get(id);
          if (id <= this.lastId && !(head && isSealedAs(head, batch, index)))
            yield () => (head ? headAltered(head) : entryRemoved(id));
        }
      }
    }
  }
}
