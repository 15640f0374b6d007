/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Cuts a batch into pieces of about `maxBytes`, so that many large runs are never in memory together. */
export function* piecesOf<T>(items: T[], maxBytes: number, bytesOf: (item: T) => number): Generator<T[]> {
  let piece: T[] = [];
  let bytes = 0;
  for (const item of items) {
    piece.push(item);
    bytes += bytesOf(item);
    if (bytes < maxBytes) continue;
    yield piece;
    piece = [];
    bytes = 0;
  }
  if (piece.length > 0) yield piece;
}

/** Does work on a batch. Where that fails it halves the batch, until each item at fault stands alone. */
export async function isolating<T>(
  items: T[],
  work: (items: T[]) => Promise<unknown>,
  setAside: (item: T, error: unknown) => Promise<void> | void,
): Promise<void> {
  try {
    if (items.length > 0) await work(items);
  } catch (error) {
    if (items.length === 1) return setAside(items[0] as T, error);
    await isolating(items.slice(0, items.length >> 1), work, setAside);
    await isolating(items.slice(items.length >> 1), work, setAside);
  }
}
