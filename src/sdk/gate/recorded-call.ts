import { readCall } from "../../engine/gate/recorded-call.js";
import type { Call } from "../../model/call.js";
import type { CallRecord } from "./history.js";

const read = new WeakMap<CallRecord, Call>();

/** Every later gated call of the run needs it, so it is parsed once. */
export function callOf(record: CallRecord): Call {
  const { argsText, resultText, ...fields } = record;
  const call = read.get(record) ?? readCall(fields, argsText, resultText);
  read.set(record, call);
  return call;
}
