import { z } from "zod";
import { Duration } from "../lib/time.js";

const LONGEST_MS = 30 * 24 * 3600_000;

export const ApprovalSettings = z.strictObject({
  /** How long a request can be approved and then used. A tool may ask for less. */
  expireAfter: Duration.refine(
    (ms) => ms > 0 && ms <= LONGEST_MS,
    "expected a duration above zero, of at most 30d",
  ).prefault("24h"),
  /** How many requests of one agent may wait at once. An agent in a loop must not bury the others. */
  maxPending: z.int().min(1).default(200),
});
export type ApprovalSettings = z.infer<typeof ApprovalSettings>;
