import { appendFile } from "node:fs/promises";
import { InputError, messageOf } from "../model/errors.js";
import { startLoop } from "../service/loop.js";
import type { Monitor, Part } from "../service/monitor.js";
import { latestCheckpoint } from "../store/audit-chain.js";
import { findOrCreateKey, trustedKeys } from "./keys.js";
import { expireSome } from "./retention.js";
import { BATCH_SIZE, sealAll, sealBatch } from "./seal.js";

const SEAL_EVERY_MS = 1000;
const CHECKPOINT_EVERY_MS = 60_000;
const EXPIRE_EVERY_MS = 600_000;

/** Seals, keeps checkpoints and expires. Start it before whatever appends entries, so that it stops after them. */
export async function startAudit(monitor: Monitor): Promise<Part> {
  const { db, log, settings } = monitor;
  const key = findOrCreateKey(settings);
  const keepCheckpoint = await checkpointKeeper(monitor);
  const loops = [
    startLoop("sealing", log, SEAL_EVERY_MS, async () => (await sealBatch(db, key, { wait: false })) === BATCH_SIZE),
    startLoop("keeping a checkpoint", log, CHECKPOINT_EVERY_MS, keepCheckpoint),
    startLoop("retention", log, EXPIRE_EVERY_MS, () => expireSome(db, settings.audit.retention, Date.now())),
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
async function checkpointKeeper({ db, log, settings }: Monitor): Promise<() => Promise<void>> {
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
