// Hands each query to a pg client as a submittable, which is pg's interface for queries that speak the protocol.

type Callback = (error: unknown, result?: unknown) => void;

/** A pg.Query, a cursor or a COPY stream. */
export interface Submitted {
  text?: string;
  name?: string;
  binary?: boolean;
  callback?: Callback;
  query_timeout?: number;
}

interface QueryingClient {
  query(...params: unknown[]): unknown;
  /** pg's deprecated option for another kind of promise. */
  _Promise?: PromiseConstructor;
}

/** With those that marking itself replaces, these are all that a client calls on a query. */
const METHODS = [
  "submit",
  "handleError",
  "handleEmptyQuery",
  "handlePortalSuspended",
  "handleCopyInResponse",
  "handleCopyData",
];

/**
 * OpenTelemetry's instrumentation hands pg a spread copy of a query, with a comment in its text and a callback of its
 * own. So all that pg calls must be the query's own properties, and pass on what the copy was given.
 */
export function surviveCopying(item: Submitted): void {
  const methods = item as unknown as Record<string, (this: Submitted, ...params: unknown[]) => unknown>;
  let followed = item;
  for (const name of METHODS) {
    const method = methods[name];
    methods[name] = function (...params) {
      if (this !== item && this !== followed) {
        followed = this;
        [item.text, item.binary] = [this.text, this.binary];
        item.callback &&= (...outcome) => this.callback?.(...outcome);
      }
      return method?.apply(item, params);
    };
  }
}

export class QueryQueue {
  private readonly query: QueryingClient["query"];
  private readonly Query: new (
    ...params: unknown[]
  ) => Submitted;
  /** A query that may have to be sent again, and those that wait here so as not to overtake it. */
  private held?: { item: Submitted; behind: [Submitted, boolean][] };

  constructor(private readonly client: QueryingClient) {
    this.query = client.query.bind(client);
    this.Query = Reflect.get(client.constructor, "Query");
  }

  /** The query for any form of `client.query`, and what that returns. Nothing where pg would throw. */
  make(params: unknown[]): { item: Submitted; answer: unknown } | undefined {
    const config = params[0] as (Submitted & { submit?: unknown }) | null | undefined;
    if (config === null || config === undefined) return undefined;
    if (typeof config.submit === "function") {
      config.callback ||= params.find((param) => typeof param === "function") as Callback | undefined;
      return { item: config, answer: config };
    }
    const item = new this.Query(...params);
    item.query_timeout = config.query_timeout;
    if (item.callback) return typeof item.callback === "function" ? { item, answer: undefined } : undefined;
    const answer = new (this.client._Promise ?? Promise)((resolve, reject) => {
      item.callback = (error, result) => (error ? reject(error) : resolve(result));
    }).catch((error) => {
      // As pg does it, so that the stack leads to the caller and not to the socket.
      Error.captureStackTrace(error);
      throw error;
    });
    return { item, answer };
  }

  /** Lets pg word the error. */
  refuse(params: unknown[]): unknown {
    return this.query(...params);
  }

  add(item: Submitted, mayRepeat: boolean): void {
    if (this.held) {
      this.held.behind.push([item, mayRepeat]);
      return;
    }
    if (mayRepeat) this.held = { item, behind: [] };
    this.query(item);
  }

  again(item: Submitted): void {
    this.query(item);
  }

  ended(item: Submitted): void {
    if (this.held?.item !== item) return;
    const { behind } = this.held;
    this.held = undefined;
    for (const next of behind) this.add(...next);
  }
}
