import { z } from "zod";

export const SpotCheckSettings = z.strictObject({
  /** The chance that a run which nothing flagged is drawn for a review. */
  share: z.number().min(0).max(1, "expected a share from 0 to 1, such as 0.02").default(0.02),
  /** Under more traffic the chance is lowered, so that about this many are drawn in a day. */
  perDay: z.int().min(1).default(10),
});
export type SpotCheckSettings = z.infer<typeof SpotCheckSettings>;
