import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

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
  const pool = new pg.Pool({
    connectionString: url,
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

  async function transaction<T>(work: (tx: Sql) => Promise<T>, triesLeft = 3): Promise<T> {
    const client = await pool.connect();
    try {
      await client.query("BEGIN");
      const result = await work(sqlOn(client));
      await client.query("COMMIT");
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

  return { ...sqlOn(pool), embedded: false, transaction, close: () => pool.end() };
}

function sqlOn(client: pg.Pool | pg.PoolClient): Sql {
  return {
    query: async (text, values) => (await client.query(text, values)).rows,
    script: async (text) => void (await client.query(text)),
  };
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
