import pLimit from "p-limit";

/** Maps with bounded concurrency. After a failure nothing more starts, and work in hand ends before it is thrown. */
export async function mapPool<T, R>(
  items: T[],
  size: number,
  work: (item: T, index: number) => Promise<R>,
): Promise<R[]> {
  const failures: unknown[] = [];
  const limit = pLimit(size);
  const tryOne = async (item: T, index: number) =>
    failures.length > 0 ? undefined : work(item, index).catch((error) => void failures.push(error));
  const results = await Promise.all(items.map((item, index) => limit(tryOne, item, index)));
  if (failures.length > 0) throw failures[0];
  return results as R[];
}

/** Told how many of how many things are done. */
export type OnProgress = (done: number, total: number) => void;
