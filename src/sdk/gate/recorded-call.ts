// Reads a call as the monitor will read its span.
import { Budget } from "../../engine/results/budget.js";
import { unwrap } from "../../engine/results/results.js";
import { contentOf, digText } from "../../engine/results/values.js";
import type { Call } from "../../model/call.js";
import type { CallRecord } from "./history.js";

/** The SDK has cut every text to a size that is safe to parse. */
const LIMITS = { maxDepth: 200, maxItems: 1_000_000, messages: false };

const read = new WeakMap<CallRecord, Call>();

export function callOf(record: CallRecord): Call {
  const known = read.get(record);
  if (known) return known;
  const { argsText, resultText, ...fields } = record;
  const budget = new Budget(LIMITS);
  const args = contentOf(argsText, budget);
  const result = unwrap({ ...contentOf(resultText, budget), toolCallId: record.toolCallId }, budget);
  const ok = record.ok && !result.failed && !result.paused;
  const call: Call = {
    ...fields,
    args: args.value,
    ok,
    result: ok ? result.value : undefined,
    error: record.error ?? (result.failed ? (digText(result.value) ?? digText(result.value, "error")) : undefined),
    paused: record.paused || result.paused || undefined,
    hidden: { args: args.hidden, result: ok ? result.hidden : undefined },
  };
  read.set(record, call);
  return call;
}
