// Reads a call as the monitor will read its span.
import type { Json } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import { Budget } from "../results/budget.js";
import { unwrap } from "../results/results.js";
import { contentOf, digText } from "../results/values.js";

/** The SDKs cut every text to a size that is safe to parse. */
const LIMITS = { maxDepth: 200, maxItems: 1_000_000, messages: false };

/** `argsText` and `resultText` are the span's attributes. */
export function readCall(fields: Call, argsText: Json | undefined, resultText: Json | undefined): Call {
  const budget = new Budget(LIMITS);
  const args = contentOf(argsText, budget);
  const result = unwrap({ ...contentOf(resultText, budget), toolCallId: fields.toolCallId }, budget);
  const ok = fields.ok && !result.failed && !result.paused;
  return {
    ...fields,
    args: args.value,
    ok,
    result: ok ? result.value : undefined,
    error: fields.error ?? (result.failed ? (digText(result.value) ?? digText(result.value, "error")) : undefined),
    paused: fields.paused || result.paused || undefined,
    hidden: { args: args.hidden, result: ok ? result.hidden : undefined },
  };
}

/** Of a call whose values are as its tool gave them. Many tools answer in JSON text. */
export function unwrapCall(call: Call): Call {
  const asAttribute = (value: Json | undefined): Json | undefined =>
    typeof value === "string" && !/^\s*[[{]/.test(value) ? JSON.stringify(value) : value;
  return readCall(call, asAttribute(call.args), asAttribute(call.result));
}
