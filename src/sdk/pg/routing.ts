// Sends every query of a gated call down that call's one connection, and keeps other callers' queries off it.
import type { EventEmitter } from "node:events";
import { ambient } from "../context.js";

type Callback = (error: unknown, result?: unknown) => void;

/** A pg.Query, a cursor or a COPY stream. */
export interface Submittable {
  submit: unknown;
  text?: string;
  callback?: Callback;
  handleReadyForQuery(...params: unknown[]): void;
  handleError(...params: unknown[]): void;
}

/** What `query` was given, less its callback. */
export interface Request {
  config: string | { text?: string; values?: unknown[] } | Submittable;
  values?: unknown[];
}

export interface Connection extends EventEmitter {
  connection: EventEmitter & { stream: { destroy(): void } };
  query(...params: unknown[]): unknown;
  release?(error?: unknown): void;
  connectionParameters: { host?: string; port?: number; database?: string; user?: string };
}

/** Where a gated call can get its connection. */
export interface Database {
  /** A client that the application holds. With none, it is a pool. */
  client?: Connection;
  connect(): Promise<Connection>;
  /** Gives a client back to the pool. `lost` is what broke it. */
  release?(client: Connection, lost: unknown): void;
}

/** A gated call's transaction, as a pool or a client sees it. */
export interface Router {
  /** A client for the tool, in place of one of the pool's. */
  checkOut(pool: Database): Promise<Connection>;
  /** `user` stands for the connection that the tool believes it has. */
  query(user: object, client: Connection, request: Request): Promise<unknown>;
  /** Before a write that cannot go through this transaction. It throws, unless the gate lets such writes by. */
  bypass(reason: string): void;
}

interface ClientState {
  query: Connection["query"];
  database: Database;
  /** Settles when the last gated call that has asked for this client is done with it. */
  turn?: Promise<void>;
  inTransaction: boolean;
}

const states = new WeakMap<object, ClientState>();

const stateOf = (client: Connection): ClientState => states.get(client) as ClientState;
export const isRouted = (client: Connection): boolean => states.has(client);
export const databaseOf = (client: Connection): Database => stateOf(client).database;
export const isInTransaction = (client: Connection): boolean => stateOf(client).inTransaction;

export function isSubmittable(config: Request["config"]): config is Submittable {
  return typeof (config as Submittable).submit === "function";
}

export function routeClient(client: Connection): void {
  if (isRouted(client)) return;
  const query = client.query.bind(client);
  const state: ClientState = { query, database: { client, connect: async () => client }, inTransaction: false };
  states.set(client, state);
  client.connection.prependListener("readyForQuery", ({ status }: { status: string }) => {
    state.inTransaction = status !== "I";
  });
  client.query = (...params) => {
    const router = ambient.getStore()?.gate;
    if (router) return asQuery(params, client, (request) => router.query(client, client, request));
    if (!state.turn) return query(...params);
    return asQuery(params, client, async (request) => {
      const done = await takeTurn(client);
      return send(client, request).finally(done);
    });
  };
}

/** Waits until no other gated call has the client. Gives the function that lets go of it. */
export async function takeTurn(client: Connection): Promise<() => void> {
  const state = stateOf(client);
  const earlier = state.turn;
  let resolve = (): void => {};
  const turn = new Promise<void>((settle) => {
    resolve = settle;
  });
  state.turn = turn;
  await earlier;
  return () => {
    if (state.turn === turn) state.turn = undefined;
    resolve();
  };
}

/** Sends a request past any routing, and settles when the connection is free again. */
export function send(client: Connection, { config, values }: Request): Promise<unknown> {
  const { query } = stateOf(client);
  if (!isSubmittable(config)) return query(config, values) as Promise<unknown>;
  return new Promise((resolve, reject) => {
    const { handleReadyForQuery, handleError } = config;
    config.handleReadyForQuery = (...params) => {
      handleReadyForQuery.apply(config, params);
      resolve(undefined);
    };
    config.handleError = (...params) => {
      told.add(config);
      handleError.apply(config, params);
      reject(params[0]);
    };
    query(config);
  });
}

const told = new WeakSet<Submittable>();

/** Answers in whichever of its forms `query` was called: with a promise, a callback or a submittable. */
export function asQuery(params: unknown[], client: Connection, run: (request: Request) => Promise<unknown>): unknown {
  const config = params[0] as Request["config"] & { callback?: Callback };
  if (config === null || config === undefined) throw new TypeError("Client was passed a null or undefined query");
  const callback = (params.find((param) => typeof param === "function") as Callback | undefined) ?? config.callback;
  const values = typeof params[1] === "function" ? undefined : (params[1] as unknown[] | undefined);
  if (isSubmittable(config)) {
    config.callback ??= callback;
    run({ config }).catch((error) => told.has(config) || config.handleError(error, client.connection));
    return config;
  }
  // Some libraries pass an object whose text is a getter, which a spread would lose.
  const answer = run({
    config: config.callback ? Object.create(config, { callback: { value: undefined } }) : config,
    values,
  });
  if (!callback) return answer;
  answer.then(
    (result) => process.nextTick(callback, null, result),
    (error) => process.nextTick(callback, error),
  );
  return undefined;
}
