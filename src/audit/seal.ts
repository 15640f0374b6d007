import { existsSync } from "node:fs";
import { InputError } from "../lib/errors.js";
import { readJsonLines } from "../lib/files.js";
import type { Db } from "../store/db.js";
import { LEAF_BYTES, leafOf, nextBatch } from "./chain.js";
import type { SigningKey } from "./keys.js";
import { Checkpoint } from "./schemas.js";
import type { AuditSettings } from "./settings.js";
import { entryHeads, insertBatch, latestCheckpoint, lockChain, unsealedIds } from "./sql/chain.js";

export const BATCH_SIZE = 500;

/** Seals one batch, and gives its size. Without `wait` it leaves the work to a node that is sealing already. */
export async function sealBatch(db: Db, key: SigningKey, { wait }: { wait: boolean }): Promise<number> {
  if ((await unsealedIds(db, 0, 1)).length === 0) return 0;
  return db.transaction(async (tx) => {
    if (!(await lockChain(tx, wait))) return 0;
    const ids = await unsealedIds(tx, 0, BATCH_SIZE);
    if (ids.length === 0) return 0;
    const leaves = new Map((await entryHeads(tx, ids)).map((head) => [head.id, leafOf(head)]));
    // An entry that has vanished is sealed too, so that its loss stays on record.
    const joined = Buffer.concat(ids.map((id) => leaves.get(id) ?? Buffer.alloc(LEAF_BYTES)));
    await insertBatch(tx, nextBatch(await latestCheckpoint(tx), ids, joined, key));
    return ids.length;
  });
}

/** Seals every entry that was committed before this call. */
export async function sealAll(db: Db, key: SigningKey): Promise<void> {
  while ((await sealBatch(db, key, { wait: true })) === BATCH_SIZE);
}

/** A file with none is refused, or a failed download would pass for a check. */
export async function* readCheckpoints(paths: string[]): AsyncGenerator<Checkpoint> {
  for (const path of paths) {
    let count = 0;
    for await (const checkpoint of checkpointsIn(path)) {
      count++;
      yield checkpoint;
    }
    if (count === 0) throw new InputError(`${path}: holds no checkpoint`);
  }
}

/** The given checkpoints, and then those of `audit.checkpointFile`. */
export async function* keptCheckpoints(
  { audit: { checkpointFile } }: { audit: AuditSettings },
  given: Iterable<Checkpoint> | AsyncIterable<Checkpoint>,
): AsyncGenerator<Checkpoint> {
  yield* given;
  if (checkpointFile && existsSync(checkpointFile)) yield* checkpointsIn(checkpointFile);
}

async function* checkpointsIn(path: string): AsyncGenerator<Checkpoint> {
  for await (const line of readJsonLines(path, Checkpoint)) {
    if ("error" in line) throw line.error;
    yield line.value;
  }
}
