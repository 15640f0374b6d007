import { AsyncResource } from "node:async_hooks";
import { ambient } from "../context.js";
import { type Client, markClient } from "./client.js";
import { isPrismaQuery, possibleOwners } from "./prisma.js";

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
  query(...params: unknown[]): unknown;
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
    const query = pool.query.bind(pool);
    // Asked here, since Prisma's stack is gone by the time that a client is free.
    pool.query = (...params) => {
      const owners = isPrismaQuery(params[0]) ? possibleOwners() : [];
      if (owners.length === 0) return query(...params);
      return ambient.run({ ...ambient.getStore(), possibleOwners: owners }, query, ...params);
    };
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
