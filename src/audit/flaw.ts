import type { Judgement } from "../model/verdict.js";
import { type Batch, type Entry, type EntryHead, isIntact, leafAt, leafOf, payloadMatches } from "./chain.js";
import type { Flaw } from "./schemas.js";

/** Ends a check at the first thing wrong. */
class Broken extends Error {
  constructor(readonly flaw: Flaw) {
    super(flaw.message);
  }
}

export function broken(kind: Flaw["kind"], entry: number | null, message: string): never {
  throw new Broken({ kind, entry, message });
}

export async function firstFlaw(check: () => unknown): Promise<Flaw | null> {
  try {
    await check();
    return null;
  } catch (error) {
    if (error instanceof Broken) return error.flaw;
    throw error;
  }
}

export function checkIntact(batch: Batch): void {
  if (isIntact(batch)) return;
  broken("chain_altered", batch.entryIds[0] ?? null, `batch ${batch.batch} does not match its hash and signature`);
}

/** `before` is the batch that the store has before it, if any. */
export function checkLink(batch: Batch, before: Pick<Batch, "batch" | "hash"> = { batch: 0, hash: "" }): void {
  if (batch.batch === before.batch + 1 && batch.previous === before.hash) return;
  const message = `batch ${before.batch + 1} was removed or replaced: the chain breaks before batch ${batch.batch}`;
  broken("chain_altered", batch.entryIds[0] ?? null, message);
}

export function isSealedAs(entry: EntryHead, batch: Batch, index: number): boolean {
  return index !== -1 && leafOf(entry).equals(leafAt(batch, index));
}

export function headAltered({ id }: EntryHead): never {
  return broken("entry_altered", id, `entry ${id} was altered: its time, kind, scope, run, actor or digest`);
}

export function entryRemoved(id: number): never {
  return broken("entry_removed", id, `entry ${id} was removed`);
}

export function entryInserted(id: number): never {
  return broken("entry_inserted", id, `entry ${id} is not in the chain: it was inserted, or its batch was removed`);
}

/** The parts of a payload that the store also keeps elsewhere. */
export interface Stated extends Partial<Judgement> {
  runId?: string;
  run?: string;
  decision?: string;
  /** The entry of the review that it takes back. */
  withdraws?: number;
}

export function statedRunId(kind: string, stated: Stated | null): string | undefined {
  return kind === "review" ? stated?.runId : kind === "merge" ? stated?.run : stated?.evidence?.run?.id;
}

/** An entry is sealed with its run's number. The run's id is sealed in the payloads. */
export function checkRunId(entry: number, shown: string | null | undefined, stated: string | undefined): void {
  if (typeof shown !== "string" || stated === undefined || shown === stated) return;
  const [is, was] = [shown, stated].map((id) => JSON.stringify(id));
  broken("run_altered", entry, `entry ${entry} is filed under run ${is}, and was made for run ${was}`);
}

export function checkPayload(entry: Entry): void {
  if (!payloadMatches(entry)) broken("payload_altered", entry.id, `the payload of entry ${entry.id} was altered`);
}

export function payloadRemoved({ id }: Entry): never {
  return broken("payload_removed", id, `the payload of entry ${id} is gone, and no expiry or erasure records that`);
}

/** Notes the signers that are not trusted. They are reported last, so that they hide no other flaw. */
export class Signers {
  private readonly untrusted = new Set<string>();

  constructor(private readonly trusted: Set<string>) {}

  note(key: string): void {
    if (!this.trusted.has(key) && this.untrusted.size < 20) this.untrusted.add(key);
  }

  check(): void {
    if (this.untrusted.size === 0) return;
    const advice = "If you know a key to be the monitor's, pass it with --trust, or add it to audit.trustedKeys";
    broken("key_untrusted", null, `signed by a key that is not trusted: ${[...this.untrusted].join(", ")}. ${advice}`);
  }
}
