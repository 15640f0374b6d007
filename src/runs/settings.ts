import { z } from "zod";
import { Duration } from "../lib/time.js";

export const RunSettings = z.strictObject({
  /** How long a run that is no conversation stays open after its agent span, for spans still on their way. */
  grace: Duration.prefault("10s"),
  /** How long any other run stays open after its last evidence. It also parts a conversation's episodes. */
  quiet: Duration.prefault("10m"),
  /** How long an open run gathers evidence before its calls so far are judged. */
  settle: Duration.prefault("2s"),
  /** How long an agent that calls `verify()` gets to put a wrong write right, before its open run pages. */
  repair: Duration.prefault("2m"),
  /** How long a verdict waits for capture before it is `inconclusive`. It is revised when capture catches up. */
  captureWait: Duration.prefault("10m"),
  /** A run with more spans or changes than this, or more bytes or JSON values in them, is `inconclusive` and pages. */
  maxSpans: z.int().positive().default(20_000),
  maxChanges: z.int().positive().default(10_000),
  maxItems: z.int().positive().default(2_000_000),
  maxBytes: z
    .int()
    .positive()
    .default(32 * 1024 * 1024),
});
export type RunSettings = z.infer<typeof RunSettings>;
