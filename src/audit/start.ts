import { appendFile } from "node:fs/promises";
import type { Logger } from "pino";
import { InputError, messageOf } from "../lib/errors.js";
import type { Part } from "../lib/loop.js";
import { startLoop } from "../lib/loop.js";
import type { Db } from "../store/db.js";
import type { KeySettings } from "./keys.js";
import { findOrCreateKey, trustedKeys } from "./keys.js";
import { BATCH_SIZE, sealAll, sealBatch } from "./seal.js";
import { latestCheckpoint } from "./sql/chain.js";

const SEAL_EVERY_MS = 1000;
const CHECKPOINT_EVERY_MS = 60_000;

/** Seals, and keeps checkpoints. Start it before whatever appends entries, so that it stops after them. */
export async function startAudit(db: Db, log: Logger, settings: KeySettings): Promise<Part> {
  const key = findOrCreateKey(settings);
  const keepCheckpoint = await checkpointKeeper(db, log, settings);
  const loops = [
    startLoop("sealing", log, SEAL_EVERY_MS, async () => (await sealBatch(db, key, { wait: false })) === BATCH_SIZE),
    startLoop("keeping a checkpoint", log, CHECKPOINT_EVERY_MS, keepCheckpoint),
  ];
  return {
    async stop() {
      await Promise.all(loops.map((loop) => loop.stop()));
      await sealAll(db, key)
        .then(keepCheckpoint)
        .catch((err) => log.error({ err }, "the last entries are left for the next sealer"));
    },
  };
}

/** Gives a step that copies the latest checkpoint to the file, and warns of a key that `verify` would refuse. */
async function checkpointKeeper(db: Db, log: Logger, settings: KeySettings): Promise<() => Promise<void>> {
  const file = settings.audit.checkpointFile;
  if (file) {
    await appendFile(file, "").catch((cause) => {
      throw new InputError(`audit.checkpointFile cannot be written: ${messageOf(cause)}`, { cause });
    });
  }
  const knownKeys = trustedKeys(settings);
  let keptHash: string | undefined;
  return async () => {
    const checkpoint = await latestCheckpoint(db);
    if (!checkpoint || checkpoint.hash === keptHash) return;
    if (!knownKeys.has(checkpoint.key)) {
      knownKeys.add(checkpoint.key);
      const advice = "Give every node the same audit.key, and list earlier keys in audit.trustedKeys";
      log.warn({ key: checkpoint.key }, `the audit trail is signed by a key that this node does not trust. ${advice}`);
    }
    if (file) await appendFile(file, `${JSON.stringify(checkpoint)}\n`, { flush: true });
    keptHash = checkpoint.hash;
  };
}
