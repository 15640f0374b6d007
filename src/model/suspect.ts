// Stock and learned checks only warn. A run with such a finding is a suspect.
import { z } from "zod";

export function isSuspicion({ rule }: { rule: string }): boolean {
  return rule.startsWith("stock.") || rule.startsWith("learned.");
}

/** Which stock and learned checks a run was held to, so that their findings can be reached again. */
export const StockRecord = z.object({
  /** The version of the learned set, if there was one. */
  learned: z.string().optional(),
  /** The checks that were turned off. */
  off: z.array(z.string()).optional(),
});
export type StockRecord = z.infer<typeof StockRecord>;
