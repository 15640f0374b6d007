import { z } from "zod";
import { Duration } from "../lib/time.js";
import { PublicKey } from "./schemas.js";

/** A duration, or "forever", which is read as Infinity. */
const Age = z.union([z.literal("forever").transform(() => Number.POSITIVE_INFINITY), Duration], {
  error: 'expected "forever", or a duration with a unit, such as "90d"',
});

export const AuditSettings = z.strictObject({
  /** An Ed25519 private key in PEM, for all nodes. Without it each makes its own, in its data folder. */
  key: z.string().min(1).optional(),
  /** Public keys that `verify` trusts beside that one: earlier keys, and those of other nodes. */
  trustedKeys: z.array(PublicKey).default([]),
  /** Checkpoints are appended to this file, and `verify` holds the trail against them. */
  checkpointFile: z.string().min(1).optional(),
  retention: z
    .strictObject({
      /** Raw spans, and changes that belong to no run. A verdict holds its own copy of its evidence. */
      spans: Age.prefault("30d"),
      /** Production runs, with their verdicts, changes and reviews. */
      runs: Age.prefault("forever"),
      canary: Age.prefault("90d"),
    })
    .prefault({}),
});
export type AuditSettings = z.infer<typeof AuditSettings>;
