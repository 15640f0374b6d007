// The ways in which a call can end other than OK.
import { canonicalJson } from "../../lib/json.js";
import type { Call } from "../../model/call.js";

/** The gate rolled it back. */
export function wasStopped({ ok, gate }: Call): boolean {
  return !ok && gate !== undefined && gate.outcome !== "allowed";
}

/** It is to be run again, once a person or another system has answered. */
export function isWaiting({ paused, gate }: Call): boolean {
  return paused === true || gate?.outcome === "waiting";
}

/** The tool itself failed. */
export function isToolError(call: Call): boolean {
  return !call.ok && !call.paused && !wasStopped(call);
}

/**
 * The calls that are waiting or that the gate stopped, and that nothing followed up. A blocked call is followed up by
 * any later call of its tool, with whatever arguments. One that waited for a person is so only by another try of it.
 */
export function haltedCalls(calls: Call[]): Call[] {
  if (calls.every(({ ok }) => ok)) return [];
  const later = new Set<string>();
  return calls.toReversed().filter((call) => {
    const { tool, args, toolCallId, gate } = call;
    const tries = [canonicalJson({ tool, args }), ...(toolCallId ? [canonicalJson({ tool, toolCallId })] : [])];
    const needsPerson = isWaiting(call) || gate?.outcome === "declined";
    const isHalted = needsPerson ? !tries.some((name) => later.has(name)) : wasStopped(call) && !later.has(tool);
    for (const name of [tool, ...tries]) later.add(name);
    return isHalted;
  });
}
