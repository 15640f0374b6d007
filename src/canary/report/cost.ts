import type { Usage } from "../live/attempt.js";
import type { Prices } from "../settings.js";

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
