// The hashes of the trail. Stored trails and exports depend on every byte of them.
import { createHash, hash } from "node:crypto";
import { type SigningKey, signedBy } from "./keys.js";
import type { Checkpoint } from "./schemas.js";

export const LEAF_BYTES = 32;

/** An entry as it is stored and exported. */
export interface Entry {
  id: number;
  at: string;
  kind: string;
  scope: string;
  runPk: number | null;
  actor: string;
  digest: string;
  salt: string | null;
  payload: string | null;
  removedBy: number | null;
}
export type EntryHead = Omit<Entry, "salt" | "payload" | "removedBy">;

/** Entries that were sealed together, and the checkpoint that covers them and all before. */
export interface Batch extends Checkpoint {
  /** The hash of the batch before, or empty. */
  previous: string;
  entryIds: number[];
  leaves: Buffer;
}

/** The salt goes with the payload, so that the digest left behind confirms no guess at it. */
export function payloadDigest(salt: string, payload: string): string {
  return createHash("sha256").update(salt).update(payload).digest("hex");
}

export function payloadMatches({ salt, payload, digest }: Entry): boolean {
  // A salt of any other length could hold the start of the payload.
  return salt?.length === 32 && payload !== null && payloadDigest(salt, payload) === digest;
}

/** The batch binds the id, so an entry that was moved to another id can be recognised. */
export function leafOf({ at, kind, scope, runPk, actor, digest }: EntryHead): Buffer {
  return hash("sha256", JSON.stringify([at, kind, scope, runPk, actor, digest]), "buffer");
}

export function leafAt({ leaves }: Batch, index: number): Buffer {
  return leaves.subarray(index * LEAF_BYTES, (index + 1) * LEAF_BYTES);
}

function batchHash(previous: string, entryIds: number[], leaves: Buffer): string {
  return createHash("sha256")
    .update(JSON.stringify([previous, entryIds]))
    .update(leaves)
    .digest("hex");
}

function statementOf({ batch, entries, at, hash }: Omit<Checkpoint, "key" | "signature">): string {
  return JSON.stringify(["writewatch checkpoint 1", batch, entries, at, hash]);
}

export function nextBatch(head: Checkpoint | undefined, entryIds: number[], leaves: Buffer, key: SigningKey): Batch {
  const previous = head?.hash ?? "";
  const stated = {
    batch: (head?.batch ?? 0) + 1,
    entries: (head?.entries ?? 0) + entryIds.length,
    at: new Date().toISOString(),
    hash: batchHash(previous, entryIds, leaves),
  };
  return { ...stated, key: key.publicKey, signature: key.sign(statementOf(stated)), previous, entryIds, leaves };
}

/** Whether the key that it names signed it. Whether to trust that key is the caller's question. */
export function isSigned(checkpoint: Checkpoint): boolean {
  return signedBy(checkpoint.key, statementOf(checkpoint), checkpoint.signature);
}

export function isIntact(batch: Batch): boolean {
  return batch.hash === batchHash(batch.previous, batch.entryIds, batch.leaves) && isSigned(batch);
}
