import { z } from "zod";
import { FindingKind } from "../../model/verdict.js";
import { RecordedRun } from "../../packs/format.js";
import type { Prices } from "../settings.js";
import { ErrorSource } from "../system-error.js";

const Tokens = z.number().nonnegative();

/** `inputTokens` includes the cached ones. */
export const Usage = z.object({
  role: z.enum(["agent", "user", "judge"]),
  model: z.string(),
  inputTokens: Tokens,
  cachedInputTokens: Tokens,
  outputTokens: Tokens,
});
export type Usage = z.infer<typeof Usage>;

export const Turn = z.object({ role: z.enum(["user", "assistant"]), content: z.string() });
export type Turn = z.infer<typeof Turn>;

/** One try at one task. It is also a recorded run, which `judge` and `canary replay` read. */
export const Attempt = RecordedRun.extend({
  domain: z.string(),
  /** `pass` needs the sandbox's verdict on the state, and a yes to every rubric. */
  outcome: z.enum(["pass", "fail", "error"]),
  error: z.object({ source: ErrorSource, message: z.string() }).optional(),
  ending: z.enum(["done", "turn-limit", "call-limit"]).optional(),
  /** Our judge's verdict on the state, to set beside `official`. */
  verdict: z.string().optional(),
  findings: z.array(z.object({ kind: FindingKind, message: z.string() })).default([]),
  rubrics: z.array(z.object({ question: z.string(), pass: z.boolean() })).default([]),
  wrote: z.boolean(),
  realDate: z.boolean().default(false),
  conversation: z.array(Turn).default([]),
  usage: z.array(Usage).default([]),
});
export type Attempt = z.infer<typeof Attempt>;

/** In dollars. Null if a model has no price. */
export function costOf(usage: Usage[], prices: Prices): number | null {
  let total = 0;
  for (const { model, inputTokens, cachedInputTokens, outputTokens } of usage) {
    const price = Object.hasOwn(prices, model) ? prices[model] : undefined;
    if (!price) return null;
    const input =
      (inputTokens - cachedInputTokens) * price.input + cachedInputTokens * (price.cachedInput ?? price.input);
    total += (input + outputTokens * price.output) / 1e6;
  }
  return total;
}
