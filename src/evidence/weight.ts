// What stored evidence costs to hold in memory. Bytes alone mislead: `{}` takes two of them, and some sixty in the heap.

export interface Weight {
  bytes: number;
  /** About how many JSON values it holds. */
  items: number;
}

const BYTES_PER_ITEM = 32;
const [COMMA, OPEN_LIST, OPEN_OBJECT] = Buffer.from(",[{");
const [QUOTE, BACKSLASH] = Buffer.from('"\\');

/** SQL that sums up the rows of `spans` or `changes`. */
export const WEIGHT = "coalesce(sum(octet_length(body)), 0)::float8 AS bytes, coalesce(sum(items), 0)::float8 AS items";

export function heapBytes({ bytes, items }: Weight): number {
  return Math.max(bytes, items * BYTES_PER_ITEM);
}

export function countItems(json: string): number {
  let [items, inText] = [0, false];
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === QUOTE) inText = !inText;
    else if (code === BACKSLASH) at++;
    else if (!inText && (code === COMMA || code === OPEN_LIST || code === OPEN_OBJECT)) items++;
  }
  return items;
}
