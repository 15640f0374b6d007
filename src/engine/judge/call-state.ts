// The ways in which a call can end other than OK.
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

/** The last call of each tool, where it is waiting or the gate stopped it. */
export function haltedCalls(calls: Call[]): Call[] {
  const latest = new Map(calls.map((call) => [call.tool, call]));
  return [...latest.values()].filter((call) => isWaiting(call) || wasStopped(call));
}
