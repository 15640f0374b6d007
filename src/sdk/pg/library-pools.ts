// Knex and Sequelize keep `pg` clients in pools of their own. A gated call must hold its client until it ends, so
// wrapping the clients is not enough: others would check that one out and wait for it, until none was left.
import { ambient, OUTSIDE_ANY_CALL } from "../context.js";
import type { Client } from "./client.js";
import { wrapClient } from "./pool.js";
import { type Connection, type Database, isRouted } from "./routing.js";
import { checkVersion } from "./version.js";

export interface KnexLike {
  client: unknown;
}

export interface SequelizeLike {
  connectionManager: unknown;
}

type Method = (argument?: unknown) => unknown;
type Manager = Record<string, unknown>;

/** The names of a manager's members. */
interface Members {
  driver: string;
  acquire: string;
  /** The first gives a client back for more use. */
  releases: [string, ...string[]];
}

const wrapped = new WeakMap<object, Database>();

export function markKnex({ client }: KnexLike): Database {
  return markManager("Knex", client, {
    driver: "driver",
    acquire: "acquireConnection",
    releases: ["releaseConnection"],
  });
}

export function markSequelize({ connectionManager }: SequelizeLike): Database {
  const releases: Members["releases"] = ["releaseConnection", "destroyConnection"];
  return markManager("Sequelize", connectionManager, { driver: "lib", acquire: "getConnection", releases });
}

function markManager(library: string, given: unknown, members: Members): Database {
  const manager = (given ?? {}) as Manager;
  const known = wrapped.get(manager);
  if (known) return known;
  const driver = manager[members.driver] as { Client?: { prototype: object } } | undefined;
  if (!driver?.Client || [members.acquire, ...members.releases].some((name) => typeof manager[name] !== "function"))
    throw new TypeError(`writewatch: expected an instance of ${library} that uses the driver pg`);
  checkVersion(driver.Client.prototype);

  const methodOf = (name: string): Method => (manager[name] as Method).bind(manager);
  const [acquire, release] = [methodOf(members.acquire), methodOf(members.releases[0])];
  async function connect(options?: unknown): Promise<Connection> {
    // The queries that set a connection up are not the call's.
    const client = await ambient.run(OUTSIDE_ANY_CALL, acquire, options);
    wrapClient(client as Client);
    return client as Connection;
  }
  // With no options, Sequelize gives the primary, so a gated call's reads see its own writes.
  const database: Database = { connect: () => connect(), release: (client) => void release(client) };
  /** What a gated call's tool is given in place of the client, which the gate itself gives back. */
  const standIns = new WeakSet<object>();

  manager[members.acquire] = async (options?: unknown): Promise<Connection> => {
    const client = await (ambient.getStore()?.gate?.checkOut(database) ?? connect(options));
    if (!isRouted(client)) standIns.add(client);
    return client;
  };
  for (const name of members.releases) {
    const original = methodOf(name);
    manager[name] = (client: object): unknown => (standIns.has(client) ? Promise.resolve() : original(client));
  }
  wrapped.set(manager, database);
  return database;
}
