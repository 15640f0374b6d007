import { z } from "zod";
import { FindingKind } from "../../model/verdict.js";
import { RecordedRun } from "../../packs/format.js";
import type { Prices } from "../settings.js";
import { ErrorSource } from "../system-error.js";

const Tokens = z.number().nonnegative();

/** `inputTokens` includes those that were read from the cache, and those that were written to it. */
export const Usage = z.object({
  role: z.enum(["agent", "user", "judge"]),
  model: z.string(),
  inputTokens: Tokens,
  cachedInputTokens: Tokens,
  cacheWriteTokens: Tokens.optional(),
  outputTokens: Tokens,
  /** Some reply did not say what it used, so the counts are too low. */
  unmetered: z.boolean().optional(),
});
export type Usage = z.infer<typeof Usage>;

export const unmetered = (role: Usage["role"], model: string): Usage => ({
  role,
  model,
  inputTokens: 0,
  cachedInputTokens: 0,
  outputTokens: 0,
  unmetered: true,
});

export const Ending = z.enum(["done", "turn-limit", "call-limit", "cut-off", "refused"]);
export type Ending = z.infer<typeof Ending>;

/** Ends the conversation from inside the agent's turn. What it did until then is judged. */
export class EndOfAttempt extends Error {
  constructor(
    readonly ending: Ending,
    message: string,
  ) {
    super(message);
  }
}

export const Turn = z.object({ role: z.enum(["user", "assistant"]), content: z.string() });
export type Turn = z.infer<typeof Turn>;

/** One try at one task. It is also a recorded run, which `judge` and `canary replay` read. */
export const Attempt = RecordedRun.extend({
  domain: z.string(),
  /** `pass` needs the sandbox's verdict on the state, and a yes to every rubric, or else OpenEnv's reward. */
  outcome: z.enum(["pass", "fail", "error"]),
  error: z.object({ source: ErrorSource, message: z.string() }).optional(),
  ending: Ending.optional(),
  /** What the OpenEnv environment gave: 1 or 0. */
  reward: z.number().optional(),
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

/** The agent's model gave no whole answer. That fails an attempt, even one whose task was to change nothing. */
export function brokeOff({ ending }: Attempt): boolean {
  return ending === "cut-off" || ending === "refused";
}

/** What writing to a five-minute cache costs at Anthropic, as a multiple of the price of input. */
const CACHE_WRITE_PREMIUM = 1.25;

/** In dollars. Null if a model has no price, or a reply had no usage. */
export function costOf(usage: Usage[], prices: Prices): number | null {
  let total = 0;
  for (const { model, inputTokens, cachedInputTokens, cacheWriteTokens = 0, outputTokens, unmetered } of usage) {
    const price = Object.hasOwn(prices, model) ? prices[model] : undefined;
    if (!price || unmetered) return null;
    const { input, cachedInput = input, cacheWrite = input * CACHE_WRITE_PREMIUM, output } = price;
    const fresh = Math.max(0, inputTokens - cachedInputTokens - cacheWriteTokens);
    total += fresh * input + cachedInputTokens * cachedInput + cacheWriteTokens * cacheWrite + outputTokens * output;
  }
  return total / 1e6;
}
