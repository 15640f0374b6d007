import { type Batch, type Entry, isIntact, leafAt, leafOf, payloadMatches } from "./chain.js";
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

export async function firstFlaw(check: () => Promise<void>): Promise<Flaw | null> {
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

export function isSealedAs(entry: Entry, batch: Batch, index: number): boolean {
  return index !== -1 && leafOf(entry).equals(leafAt(batch, index));
}

export function headAltered({ id }: Entry): never {
  return broken("entry_altered", id, `entry ${id} was altered: its time, kind, scope, run, actor or digest`);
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
