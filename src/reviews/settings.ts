import { z } from "zod";

export const SpotCheckSettings = z.strictObject({
  /** The chance that a run which nothing flagged is drawn for a review. */
  share: z.number().min(0).max(1, "expected a share from 0 to 1, such as 0.02").default(0.02),
  /** Once this many were drawn in the last 24 hours, each further one halves the chance. */
  perDay: z.int().min(1).default(10),
});
export type SpotCheckSettings = z.infer<typeof SpotCheckSettings>;
