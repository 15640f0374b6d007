import { AsyncResource } from "node:async_hooks";
import { ambient } from "../context.js";
import { type Client, markClient } from "./client.js";
import { isPrismaQuery, possibleOwners } from "./prisma.js";
import { type Connection, type Database, databaseOf, routeClient } from "./routing.js";
import { checkVersion } from "./version.js";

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

const wrapped = new WeakMap<object, Database>();

export function wrapClient(client: Client): void {
  markClient(client);
  routeClient(client as unknown as Connection);
}

export function markPg(target: PgLike): Database {
  const known = wrapped.get(target);
  if (known) return known;
  const isPool = "idleCount" in target;
  if (isPool) {
    const pool = target as unknown as Pool;
    // Found out now, and not in the middle of a checkout.
    checkVersion(pool.Client.prototype);
    pool.on("acquire", wrapClient);
    const query = pool.query.bind(pool);
    // Asked here, since Prisma's stack is gone by the time that a client is free.
    pool.query = (...params) => {
      const owners = isPrismaQuery(params[0]) ? possibleOwners() : [];
      if (owners.length === 0) return query(...params);
      return ambient.run({ ...ambient.getStore(), possibleOwners: owners }, query, ...params);
    };
  } else wrapClient(target as unknown as Client);

  // A checkout that had to wait is called back by whoever released a client. `pool.query` is built on this too.
  const connectable = target as Connectable;
  const connect = connectable.connect.bind(target);
  const database: Database = isPool
    ? { connect: () => connect() as Promise<Connection>, release: (client, lost) => client.release?.(lost) }
    : databaseOf(target as unknown as Connection);
  wrapped.set(target, database);
  connectable.connect = (callback) => {
    const gated = isPool ? ambient.getStore()?.gate?.checkOut(database) : undefined;
    if (gated && !callback) return gated;
    if (gated && callback) {
      return void gated.then(
        (client) => process.nextTick(callback, undefined, client, (error: unknown) => client.release?.(error)),
        (error) => process.nextTick(callback, error, undefined, () => {}),
      );
    }
    if (!callback) return connect();
    const caller = new AsyncResource("writewatch.connect");
    return connect((...results) => caller.runInAsyncScope(callback, undefined, ...results));
  };
  return database;
}
