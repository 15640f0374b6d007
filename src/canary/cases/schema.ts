// Canary cases, as the API gives them.
import { z } from "zod";
import { Decision } from "../../runs/replies.js";

export const CanaryCase = z.object({
  id: z.number(),
  /** What a night calls it, as `case-3`. Nights are kept for ever, and a run's id may have to be erased. */
  name: z.string(),
  runId: z.string(),
  /** False once the run has expired. */
  runKept: z.boolean(),
  agent: z.string(),
  /** Null while the review is taken back. Such a case is not checked. */
  decision: Decision.nullable(),
  addedBy: z.string(),
  addedAt: z.iso.datetime(),
  /** Of the latest check. `unknown`: a rule needs rows that the case lacks, and that can no longer be read. */
  outcome: z.enum(["agrees", "disagrees", "unknown"]).nullable(),
  problems: z.array(z.string()),
  checkedAt: z.iso.datetime().nullable(),
});
export type CanaryCase = z.infer<typeof CanaryCase>;

export const CanaryCases = z.object({
  items: z.array(CanaryCase),
  /** False where this monitor has no nightly replay. */
  scheduled: z.boolean(),
});
export type CanaryCases = z.infer<typeof CanaryCases>;
