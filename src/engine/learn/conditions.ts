// Finds what in a call tells whether it makes a write that not all calls make.

import type { Json } from "../../lib/json.js";
import { isIdentifier } from "../stock/names.js";
import type { Observation } from "./traffic.js";

/** With fewer calls on one side, some value tells the two sides apart by chance. */
const CALLS_PER_SIDE = 3;

/** An expression that holds for the calls that wrote, and for none of the others. */
export function conditionOf(wrote: Observation[], others: Observation[]): string | undefined {
  if (Math.min(wrote.length, others.length) < CALLS_PER_SIDE) return undefined;
  const paths = new Set([...(wrote[0] as Observation).values.keys(), ...(others[0] as Observation).values.keys()]);
  for (const path of paths) {
    const [ours, theirs] = [wrote, others].map(
      (calls) => new Set(calls.map(({ values }) => values.get(path) ?? null)),
    ) as [Set<Json>, Set<Json>];
    for (const [side, rest, operator] of [
      [ours, theirs, "=="],
      [theirs, ours, "!="],
    ] as const) {
      const [value = null] = side;
      if (side.size === 1 && !rest.has(value) && isChoice(path, value))
        return `${path} ${operator} ${JSON.stringify(value)}`;
    }
  }
  return undefined;
}

function isChoice(path: string, value: Json): boolean {
  if (typeof value === "string") return /^[a-z][a-z_-]{0,30}$/i.test(value) && !isIdentifier(path);
  return value === null || typeof value === "boolean";
}

/** The same for calls that were given the same arguments and answered in the same form, whatever the values. */
export function formOf({ values }: Observation): string {
  const given = [...values].filter(([path, value]) => value !== null && path.split(".").length <= 2);
  return String(given.map(([path, value]) => (typeof value === "boolean" ? `${path}=${value}` : path)).sort());
}
