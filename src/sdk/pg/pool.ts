import { AsyncResource } from "node:async_hooks";
import { type Client, markClient } from "./client.js";

/** A Pool or a Client of `pg`. */
export interface PgLike {
  query: unknown;
  connect: unknown;
}

interface Connectable {
  connect(callback?: (...results: unknown[]) => void): unknown;
}

interface Pool extends Connectable {
  on(event: "acquire", listener: (client: Client) => void): void;
  Client: { prototype: object };
}

const wrapped = new WeakSet<object>();

export function markPg(target: PgLike): void {
  if (wrapped.has(target)) return;
  if ("idleCount" in target) {
    const pool = target as unknown as Pool;
    // Found out now, and not in the middle of a checkout.
    if (!("getStartupConf" in pool.Client.prototype)) {
      throw new TypeError("writewatch: a pool of pg's native bindings cannot be marked.");
    }
    pool.on("acquire", markClient);
  } else markClient(target as unknown as Client);
  wrapped.add(target);

  // A checkout that had to wait is called back by whoever released a client. `pool.query` is built on this too.
  const connectable = target as Connectable;
  const connect = connectable.connect.bind(target);
  connectable.connect = (callback) => {
    if (!callback) return connect();
    const caller = new AsyncResource("writewatch.connect");
    return connect((...results) => caller.runInAsyncScope(callback, undefined, ...results));
  };
}
