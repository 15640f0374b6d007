// What stored evidence costs to hold in memory. Bytes alone mislead: `{}` takes two of them, and some sixty in the heap.

import { endOfString } from "../lib/json.js";

export interface Weight {
  bytes: number;
  /** About how many JSON values it holds. */
  items: number;
}

const BYTES_PER_ITEM = 32;
const [QUOTE, COMMA, OPEN_LIST, OPEN_OBJECT] = Buffer.from('",[{');

/** SQL that sums up the rows of `spans` or `changes`. */
export const WEIGHT = "coalesce(sum(octet_length(body)), 0)::float8 AS bytes, coalesce(sum(items), 0)::float8 AS items";

export function heapBytes({ bytes, items }: Weight): number {
  return Math.max(bytes, items * BYTES_PER_ITEM);
}

export function countItems(json: string): number {
  let items = 0;
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === QUOTE) at = endOfString(json, at);
    else if (code === COMMA || code === OPEN_LIST || code === OPEN_OBJECT) items++;
  }
  return items;
}
