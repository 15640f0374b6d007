// A query of postgres.js 3 or 4. It waits until it is awaited, and is then given to its `handler`.
import { blockMayCommit, type Statement, statementsOf } from "../pg/statements.js";

export interface Query extends Promise<unknown[]> {
  handler: ((query: Query) => void) & object;
  resolve(result: unknown): void;
  reject(error: unknown): void;
  /** Empty for a file that has not been read, and for a batch. */
  strings: readonly string[];
  args: unknown[];
  cursorFn?(rows: unknown): unknown;
  forEachFn?(row: unknown): unknown;
  cancelled?: unknown;
  streaming?: boolean;
  onlyDescribe?: boolean;
  /** From version 4. */
  text?: string;
  parts?: Query[];
}

/** The pool, a transaction or a reserved connection. */
export interface Sql {
  (...params: unknown[]): unknown;
  unsafe(text: string): Query;
}

export interface Effects {
  writes: boolean;
  /** It may begin or end a transaction, or take back a marker. */
  hasBoundary: boolean;
  /** It acts the same inside a transaction of its own, and is over when it settles. */
  fitsTransaction: boolean;
}

export function isQuery(value: unknown): value is Query {
  const { handler, resolve, reject, strings } = (value ?? {}) as Partial<Query>;
  return [handler, resolve, reject].every((part) => typeof part === "function") && Array.isArray(strings);
}

export function effectsOf(query: Query): Effects {
  const text = query.onlyDescribe || query.cancelled ? "" : textOf(query);
  const statements = statementsOf(text);
  const has = (effect: Statement["effect"]): boolean => statements.some((statement) => statement.effect === effect);
  const commits = blockMayCommit(text.slice(statements[0]?.start));
  return {
    writes: has("write") || has("procedure"),
    hasBoundary: has("boundary"),
    fitsTransaction: !(has("boundary") || commits || query.cursorFn || query.streaming),
  };
}

/** Empty where it cannot be built, which the driver is about to say. */
export function textOf(query: Query): string {
  try {
    if (query.parts) return query.parts.map(textOf).join("\n;");
    return query.text ?? query.strings.reduce((text, next, index) => text + fragmentOf(query.args[index - 1]) + next);
  } catch {
    return "";
  }
}

/** All else stands as a name, since a name before a parenthesis may be a function that writes. */
function fragmentOf(value: unknown): string {
  if (isQuery(value)) return textOf(value);
  return Array.isArray(value) && isQuery(value[0]) ? value.map(fragmentOf).join(" ") : '"_"';
}

/**
 * Sends a query in a transaction that is not the application's, and keeps its result until that has committed.
 * An error goes to the application at once, unless `isOurs` says that it comes of that transaction.
 */
export class HeldQuery {
  failed = false;
  private readonly resolve: Query["resolve"];
  private readonly reject: Query["reject"];
  private outcome?: { resolve(result: unknown): void; reject(error: unknown): void };

  constructor(
    private readonly query: Query,
    isOurs: (error: unknown) => boolean,
  ) {
    [this.resolve, this.reject] = [query.resolve, query.reject];
    query.resolve = (result) => this.outcome?.resolve(result);
    query.reject = (error) => {
      if (!isOurs(error)) this.fail(error);
      this.outcome?.reject(error);
    };
  }

  /** One that was cancelled while it waited is not sent. */
  sendOn(handler: Query["handler"]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.outcome = { resolve, reject };
      if (this.failed) resolve(undefined);
      else handler(this.query);
    });
  }

  succeed(result: unknown): void {
    this.resolve.call(this.query, result);
  }

  fail(error: unknown): void {
    this.failed = true;
    this.reject.call(this.query, error);
  }
}
