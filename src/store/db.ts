import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { tryWays, waysToConnect } from "./tls.js";

/** Runs SQL. `bigint` columns arrive as numbers, `timestamptz` as dates, `json` and `jsonb` parsed. */
export interface Sql {
  query<T = Record<string, unknown>>(text: string, values?: unknown[]): Promise<T[]>;
  /** Several statements, without parameters. */
  script(text: string): Promise<void>;
}

/** The store: Postgres, or PGlite in process. PGlite has one connection, so inside a transaction use only `tx`. */
export interface Db extends Sql {
  readonly embedded: boolean;
  transaction<T>(work: (tx: Sql) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

const DEADLOCK = "40P01";

/**
 * With stale statistics, the planner takes a batch of index probes for a large query, and spends 200 ms compiling it.
 * lz4, where the server has it, packs a verdict's evidence in a fraction of the default's time.
 * A node that freezes or vanishes in a transaction would keep its locks, and every other node would queue behind them.
 */
const STORE_SESSION = `SET jit = off; SET idle_in_transaction_session_timeout = '10s';
  SELECT set_config(name, 'lz4', false) FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)`;

export function connectStore(url: string): Db {
  return connectPostgres(url, undefined, STORE_SESSION);
}

/** `sessionSql` runs first on every connection. */
export function connectPostgres(url: string, poolSize = 10, sessionSql?: string): Db {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  let pools: pg.Pool[] | undefined;
  let closed = false;

  function openPool(way: pg.ClientConfig): pg.Pool {
    const pool = new pg.Pool({
      ...way,
      max: poolSize,
      types,
      connectionTimeoutMillis: 10_000,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      fallback_application_name: "writewatch",
      onConnect: sessionSql ? (client) => client.query(sessionSql) : undefined,
    });
    // A lost connection also fails the query that uses it, and is reported there.
    pool.on("error", () => {});
    pool.on("connect", (client) => client.on("error", () => {}));
    return pool;
  }

  /** There is a pool for each way to connect. One that has connections comes first, so that the limit holds. */
  async function withPool<T>(use: (pool: pg.Pool) => Promise<T>): Promise<T> {
    if (closed) throw new Error("the database has been closed");
    pools ??= waysToConnect(url).map(openPool);
    return tryWays(pools[1]?.totalCount ? pools.toReversed() : pools, use);
  }

  async function transaction<T>(work: (tx: Sql) => Promise<T>, triesLeft = 3): Promise<T> {
    const client = await withPool((pool) => pool.connect());
    try {
      await client.query("BEGIN");
      const result = await work(sqlOn((text, values) => client.query(text, values)));
      await client.query("COMMIT").catch(throwWithoutValues);
      client.release();
      return result;
    } catch (error) {
      await client.query("ROLLBACK").then(
        () => client.release(),
        () => client.release(true),
      );
      if ((error as { code?: string }).code !== DEADLOCK || triesLeft === 0) throw error;
      await sleep(Math.random() * 50);
      return transaction(work, triesLeft - 1);
    }
  }

  return {
    ...sqlOn((text, values) => withPool((pool) => pool.query(text, values))),
    embedded: false,
    transaction,
    async close() {
      closed = true;
      await Promise.all((pools ?? []).map((pool) => pool.end()));
    },
  };
}

function sqlOn(run: (text: string, values?: unknown[]) => Promise<pg.QueryResult>): Sql {
  return {
    query: async (text, values) => (await run(text, values).catch(throwWithoutValues)).rows,
    script: async (text) => void (await run(text).catch(throwWithoutValues)),
  };
}

/** Where Postgres and PGlite quote a failing row, a parameter or a statement. */
const QUOTING_FIELDS = ["detail", "where", "internalQuery", "query", "params", "client"];
const DATA_EXCEPTION = /^22/;

/** Errors end up in the log, in health and in pages, and none of those may show a row's values. */
export function throwWithoutValues(error: unknown): never {
  if (!(error instanceof Error)) throw error;
  for (const field of QUOTING_FIELDS) Reflect.deleteProperty(error, field);
  if (DATA_EXCEPTION.test((error as { code?: string }).code ?? "")) {
    const message = error.message.replace(/".*"/s, '"…"').replace(/0x[\da-f]{2}( 0x[\da-f]{2})*/g, "…");
    error.stack = error.stack?.replace(error.message, () => message);
    error.message = message;
  }
  throw error;
}

/** Text as Postgres can hold it in a column of its own. JSON text needs none of this, since it escapes both. */
export function storable(text: string): string {
  return Buffer.from(text).toString().replaceAll("\0", "\uFFFD");
}

const MAX_LABEL_LENGTH = 200;

/** A name from outside as an indexed column can hold it. Long names that differ stay different. */
export function label(text: string): string {
  if (text.length <= MAX_LABEL_LENGTH) return storable(text);
  return `${storable(text.slice(0, MAX_LABEL_LENGTH - 17))}…${hash("sha256", text).slice(0, 16)}`;
}
