import { ambient } from "./context.js";
import type { Delivery } from "./delivery.js";
import { DeliveryError } from "./failures.js";
import { orAfter } from "./outbox.js";
import { toJson } from "./serialize.js";

type Key = Record<string, string | number>;

export interface SnapshotOptions<Result, RecordKey extends Key = Key> {
  /** The name that rules know this kind of record by. */
  table: string;
  /** The record's key. For a record that is being created, a function from the write's result to its key. */
  key: RecordKey | ((result: Result) => RecordKey);
  /** Reads the record from the system itself: null where there is none. */
  read(key: RecordKey): Promise<object | null | undefined>;
  /** How long each read may take. Default: 5 seconds. */
  timeoutMs?: number;
}

export async function withSnapshot<Result, RecordKey extends Key>(
  delivery: Delivery,
  { table, key, read, timeoutMs = 5000 }: SnapshotOptions<Result, RecordKey>,
  write: () => PromiseLike<Result>,
): Promise<Result> {
  const call = ambient.getStore()?.call;
  if (!call) return write();
  const { traceId, spanId } = call;
  // Said before anything is read: a snapshot that then never comes keeps the run from passing.
  call.snapshots.push(table);

  function giveUp(cause: unknown): undefined {
    delivery.report(new DeliveryError(`No snapshot of ${table} could be taken`, cause));
  }

  /** As JSON at once, since the write may change the very object that was read. */
  async function image(recordKey: RecordKey): Promise<string> {
    const json = await orAfter(timeoutMs, undefined, Promise.resolve(read(recordKey)).then(toJson));
    if (json === undefined) throw new DeliveryError(`the read gave no JSON within ${timeoutMs} ms`);
    if (!/^(?:\{|null$)/.test(json)) throw new DeliveryError("the read must give an object or null");
    return json;
  }

  async function send(keyOf: () => RecordKey, before: string): Promise<void> {
    const recordKey = keyOf();
    const after = await image(recordKey);
    const head = toJson({ traceId, spanId, table, key: recordKey, takenAtMs: Date.now() })?.slice(0, -1);
    const snapshot = `${head},"before":${before},"after":${after}}`;
    delivery.snapshots.add(snapshot, snapshot.length);
  }

  if (typeof key === "function") {
    const result = await write();
    await send(() => key(result), "null").catch(giveUp);
    return result;
  }
  const before = await image(key).catch(giveUp);
  try {
    return await write();
  } finally {
    // A write that threw may still have gone through.
    if (before !== undefined) await send(() => key, before).catch(giveUp);
  }
}
