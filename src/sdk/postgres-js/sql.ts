// Marks the writes of postgres.js. The driver gives no way to put two statements before one Sync, so a marker is a
// query of its own, and a write outside a transaction gets one.
import { orAfter } from "../outbox.js";
import { guardedMarkerStatement, MarkerState } from "../pg/marker.js";
import { intercept, type Owner, type Route } from "./intercept.js";
import { effectsOf, HeldQuery, isQuery, type Query, type Sql } from "./query.js";
import { Turns } from "./turns.js";

/** What `postgres()` gives. */
export interface PostgresLike {
  unsafe: unknown;
  begin: unknown;
}

type Body = (sql: Sql) => unknown;

interface Pool extends Sql {
  options: { max: number };
  begin(...params: unknown[]): Promise<unknown>;
  reserve(): Promise<Sql & { release(): void }>;
  end(options?: { timeout?: number }): Promise<void>;
}

/** Runs `body` in a transaction of its own. */
type Transact = (body: (sql: Sql) => Promise<unknown>) => Promise<unknown>;

const IN_FAILED_TRANSACTION = "25P02";
const INVALID_TRANSACTION_TERMINATION = "2D000";
/** Where a migration has outdated a prepared statement. Outside a transaction, the driver sends it again by itself. */
const STALE_PLAN = new Set(["FetchPreparedStatement", "RevalidateCachedQuery", "transformAssignedExpr"]);
/** It has a row only as the first statement of a transaction. */
const IS_IDLE = "SELECT WHERE pg_catalog.statement_timestamp() = pg_catalog.transaction_timestamp()";

const wrapped = new WeakMap<object, Sql>();

export function markPostgres(target: PostgresLike): unknown {
  const pool = target as Pool;
  if (typeof pool?.unsafe !== "function" || !pool.options || !isQuery(pool.unsafe(""))) {
    throw new TypeError("writewatch: expected what postgres() gives, in version 3 or 4 of postgres.js.");
  }
  const marked = wrapped.get(pool) ?? wrapPool(pool);
  wrapped.set(pool, marked).set(marked, marked);
  return marked;
}

function wrapPool(pool: Pool): Sql {
  // No more than there are connections: version 3 loses a BEGIN that ends up deep in a pipeline.
  const turns = new Turns(pool.options.max);
  // `begin` rejects by itself once its connection has closed. Version 3 would crash on the ROLLBACK after a throw.
  const transact: Transact = (body) =>
    pool.begin((sql: Sql) =>
      body(sql).catch((error) => (isLost(error) ? new Promise(() => {}) : Promise.reject(error))),
    );
  const anywhere: Route = (query, owner, send) => {
    const effects = owner.marker ? effectsOf(query) : undefined;
    if (effects?.writes && effects.fitsTransaction) return void turns.take(sendAlone(query, owner, transact));
    if (effects?.writes) miss(owner);
    send();
  };
  return intercept(pool, pool.options.max === 1 ? onOneConnection(pool, turns, transact) : anywhere, {
    begin: (...params: unknown[]) => pool.begin(...withBody(params, new Transaction())),
    reserve() {
      const reserving = pool.reserve();
      // Version 4 adds `cancel` and `signal`.
      const { cancel, signal } = reserving as { cancel?: unknown; signal?(signal: AbortSignal): unknown };
      const reserved: Promise<Sql> = Object.assign(reserving.then(wrapReserved), {
        cancel,
        signal(given: AbortSignal) {
          signal?.(given);
          return reserved;
        },
      });
      return reserved;
    },
    async end(options?: { timeout?: number }) {
      const idle = turns.idle();
      await (typeof options?.timeout === "number" ? orAfter(options.timeout * 1000, undefined, idle) : idle);
      return pool.end(options);
    },
  });
}

function wrapReserved(sql: Sql & { release(): void }): Sql {
  const turns = new Turns(1);
  const transact: Transact = async (body) => {
    await sql.unsafe("BEGIN");
    // COMMIT also ends a transaction that has failed.
    return body(sql).finally(() => sql.unsafe("COMMIT"));
  };
  const release = (): void => turns.take(() => sql.release());
  return intercept(sql, onOneConnection(sql, turns, transact), { release, [Symbol.dispose]: release });
}

/** Here the order of queries is promised, and the application may begin transactions in SQL. */
function onOneConnection(sql: Sql, turns: Turns, transact: Transact): Route {
  let [mayBeInTransaction, mayHoldMarker] = [false, false];
  return (query, owner, send) => {
    const { writes, hasBoundary, fitsTransaction } = effectsOf(query);
    async function sendWrite(): Promise<void> {
      mayBeInTransaction &&= (await sql.unsafe(IS_IDLE).catch(noRowsIfAborted)).length === 0;
      mayHoldMarker = mayBeInTransaction;
      if (!mayBeInTransaction && owner.marker && fitsTransaction) return sendAlone(query, owner, transact)();
      if (mayBeInTransaction) await mark(sql, owner);
      if (!mayBeInTransaction || hasBoundary) miss(owner);
      sendAsItIs();
    }
    function sendAsItIs(): void {
      mayBeInTransaction ||= hasBoundary;
      send();
    }
    turns.take(() =>
      writes && (owner.marker || mayHoldMarker) ? sendWrite().catch((error) => query.reject(error)) : sendAsItIs(),
    );
  };
}

/** One of `sql.begin`, with the savepoints in it. */
class Transaction {
  private readonly turns = new Turns(1);
  private readonly state = new MarkerState();
  /** The driver's own rollback to one does not pass through here. */
  private hasSavepoints = false;

  async run(sql: Sql, body: Body): Promise<unknown> {
    try {
      const result = body(this.wrap(sql));
      return await (Array.isArray(result) ? Promise.all(result) : result);
    } finally {
      // A write that was not awaited still comes before the commit.
      await this.turns.idle();
    }
  }

  private wrap(sql: Sql): Sql {
    const nested = (name: "savepoint" | "begin" | "rollback") => {
      const method = Reflect.get(sql, name);
      const inTurn = async (...params: unknown[]): Promise<unknown> => {
        this.hasSavepoints = true;
        await this.turns.idle();
        const isTemplate = Array.isArray(params[0]);
        return method(...withBody(isTemplate ? [(inner: Sql) => inner(...params)] : params, this));
      };
      return method ? { [name]: inTurn } : {};
    };
    const route: Route = (query, owner, send) => {
      const { writes, hasBoundary } = effectsOf(query);
      this.turns.take(() => {
        if (this.hasSavepoints) this.state.forget();
        const isDue = writes && this.state.needsMarker("write", owner.marker);
        if (hasBoundary) this.state.forget();
        if (hasBoundary && writes) miss(owner);
        return isDue ? mark(sql, owner).then(send, (error) => query.reject(error)) : send();
      });
    };
    return intercept(sql, route, { ...nested("savepoint"), ...nested("begin"), ...nested("rollback") });
  }
}

const withBody = (params: unknown[], transaction: Transaction): unknown[] =>
  params.map((param) => (typeof param === "function" ? (sql: Sql) => transaction.run(sql, param as Body) : param));

function miss({ call }: Owner): void {
  if (call) call.missedMarker = true;
}

/** In a transaction that has failed, the application's own query is left to say so. */
function noRowsIfAborted(error: { code?: string }): unknown[] {
  if (error.code !== IN_FAILED_TRANSACTION) throw error;
  return [];
}

const isLost = (error: { code?: string; severity?: string; syscall?: string }): boolean =>
  error.severity === "FATAL" || error.syscall !== undefined || /^CONNECTION_/.test(error.code ?? "");

/** It gives no row where all is well, since rows pass through the application's transforms. */
async function mark(sql: Sql, owner: Owner): Promise<void> {
  const text = `SELECT FROM (${guardedMarkerStatement(`'${owner.marker}'`)}) marker(who) WHERE who = 'none'`;
  const refused = await sql.unsafe(text).catch(noRowsIfAborted);
  if (refused.length > 0) miss(owner);
}

/** Gives the work of sending a write with its marker, in a transaction that holds nothing else. */
function sendAlone(query: Query, owner: Owner, transact: Transact): () => Promise<void> {
  const sendPlain = query.handler;
  const commits = (error: unknown): boolean => (error as { code?: string }).code === INVALID_TRANSACTION_TERMINATION;
  const isStale = (error: unknown): boolean => STALE_PLAN.has((error as { routine?: string }).routine ?? "");
  let isFirstTry = true;
  const held = new HeldQuery(query, (error) => isFirstTry && (commits(error) || isStale(error)));
  const attempt = (): Promise<unknown> => {
    let result: unknown;
    // Not returned: the driver would take a result for a list of queries.
    return transact(async (sql) => {
      await mark(sql, owner);
      result = await held.sendOn(sql.unsafe("").handler);
    }).then(() => result);
  };
  const again = (error: unknown): Promise<unknown> => {
    if (held.failed || !(commits(error) || isStale(error))) throw error;
    isFirstTry = false;
    if (isStale(error)) return attempt();
    // A procedure that commits. All that it did has been rolled back.
    miss(owner);
    return held.sendOn(sendPlain);
  };
  return () =>
    attempt()
      .catch(again)
      .then(
        (result) => held.succeed(result),
        (error) => held.fail(error),
      );
}
