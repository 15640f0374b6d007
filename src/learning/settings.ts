import { z } from "zod";
import { STOCK_CHECKS } from "../engine/stock/checks.js";
import { isOff } from "../engine/stock/suspicions.js";

/** A check's id, or the start of one followed by `*`. A tool need not have been seen yet, but a stock check must exist. */
export const CheckPattern = z
  .string()
  .max(300)
  .refine(
    (pattern) => /^learned\.(?:[^*\0]+\*?|\*)$/.test(pattern) || STOCK_CHECKS.some(({ id }) => isOff(id, [pattern])),
    `expected learned.TOOL, learned.*, stock.* or one of ${STOCK_CHECKS.map(({ id }) => id).join(", ")}`,
  );

export const CheckSettings = z.strictObject({
  /** False turns off the stock checks, the learned checks and the learning. */
  enabled: z.boolean().default(true),
  // Not `off`, which YAML 1.1 reads as false, as Helm does with its values.
  disabled: z.array(CheckPattern).default([]),
});
export type CheckSettings = z.infer<typeof CheckSettings>;
