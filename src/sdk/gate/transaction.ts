// One try of a gated call: all its queries, from whatever pool or client, go through one transaction.

import { GATE_SQL } from "../../model/gate.js";
import { orAfter } from "../outbox.js";
import {
  asQuery,
  type Connection,
  type Database,
  databaseOf,
  isSubmittable,
  type Request,
  type Router,
  send,
} from "../pg/routing.js";
import { onlyReads } from "../pg/statements.js";
import { errorText, propertyOf } from "../serialize.js";
import { GatedConnection } from "./connection.js";
import { type Control, piecesOf } from "./control.js";
import { CommitUnknown } from "./errors.js";
import { type Isolation, LEVELS } from "./options.js";
import { Savepoints } from "./savepoints.js";

export interface TransactionOptions {
  isolation?: Isolation;
  /** What cannot be gated goes ahead without the gate. */
  lenient: boolean;
  timeoutMs: number;
  /** For the gate's own queries, where the tool has made none. */
  fallback: Database | undefined;
}

/** The schema, a function or the right to it is missing. */
const NOT_SET_UP = /^(?:3F000|42883|42501)$/;

const textOf = ({ config }: Request): string => (typeof config === "string" ? config : (config.text ?? "EXECUTE"));

function addressOf({ connectionParameters: { host, port, database, user } }: Connection): string {
  return JSON.stringify([host, port, database, user]);
}

export class GatedTransaction implements Router {
  /** Why it must not commit, whatever the tool makes of the errors that it is given. */
  refusal: string | undefined;
  /** Some of the tool's queries went ahead without the gate. */
  bypassed = false;
  readonly afterCommit: (() => unknown)[] = [];
  private taking: Promise<GatedConnection> | undefined;
  private held: GatedConnection | undefined;
  private savepoints: Savepoints | undefined;
  private state: "new" | "begun" | "used" | "ungated" = "new";
  private isolation: Isolation | undefined;
  private queue: Promise<unknown> = Promise.resolve();
  private toolEnded = false;

  constructor(private readonly options: TransactionOptions) {
    this.isolation = options.isolation;
  }

  get database(): Database | undefined {
    return this.held?.database;
  }

  async checkOut(pool: Database): Promise<Connection> {
    const held = this.toolEnded ? undefined : await this.take(pool);
    // Any other client's queries come back to `query`.
    if (held?.database !== pool) return pool.connect();
    const own = {
      query: (...params: unknown[]) => asQuery(params, held.client, (request) => this.fromTool(own, request)),
      release() {},
    };
    return new Proxy(held.client, {
      get(client, name) {
        const value = Object.hasOwn(own, name) ? Reflect.get(own, name) : Reflect.get(client, name);
        return typeof value === "function" && name !== "constructor" ? value.bind(client) : value;
      },
      // What a library wraps around these two must not outlive the call.
      set: (client, name, value) => Reflect.set(Object.hasOwn(own, name) ? own : client, name, value),
    });
  }

  async query(user: object, client: Connection, request: Request): Promise<unknown> {
    const held = this.toolEnded ? undefined : await this.take(databaseOf(client));
    if (held && addressOf(held.client) === addressOf(client)) return this.fromTool(user, request);
    if (onlyReads(textOf(request))) return send(client, request);
    if (!held) return this.fromTool(user, request);
    this.bypass("The call wrote to a second database, or as a second role.");
    return send(client, request);
  }

  bypass(reason: string): void {
    if (!this.options.lenient) throw this.refuse(reason);
    this.bypassed = true;
  }

  /** Lets the queries that the tool did not wait for finish, and takes no more. */
  async endTool(): Promise<void> {
    await this.taking?.catch(() => {});
    this.toolEnded = true;
    await this.inTime(() => this.savepoints?.abandon());
    if (this.savepoints?.tangled)
      this.refuse("The call rolled back one of its transactions while another was writing.");
  }

  /** Undefined where the tool sent nothing through the gate. It throws the error of a deferred constraint. */
  async settle(layouts: boolean): Promise<{ settled: string; images: string[] } | undefined> {
    const { held, state, options } = this;
    if (!held || state === "new" || state === "ungated") return undefined;
    const limit = `SET LOCAL statement_timeout = ${Math.ceil(options.timeoutMs)}`;
    const settled = await this.inTime(() => held.execute(`${GATE_SQL.settle(layouts)}; ${limit}`));
    return { settled: settled as string, images: held.images };
  }

  /** One of the gate's own queries, whose failure spoils nothing. */
  async ask(sql: string, values: unknown[], database = this.options.fallback): Promise<unknown> {
    if (!database) throw new Error("no pool or client is wrapped");
    const held = await this.take(database);
    return this.inTime(async () => {
      await this.begin(held);
      return this.guarded(held, this, true, () => held.execute(sql, values));
    });
  }

  async commit(count: number): Promise<void> {
    const { held, state } = this;
    if (!held || state === "new" || state === "ungated") return;
    if (held.lost) throw held.lost;
    await held.commit(count).catch((error) => {
      // A pooler words the loss of its own connection as an error of class 08.
      const isRefusal =
        /^(?!08|57P)[0-9A-Z]{5}$/.test(String(propertyOf(error, "code"))) && propertyOf(error, "severity");
      throw isRefusal ? error : new CommitUnknown(error);
    });
  }

  /** Rolls back whatever is not committed, and lets go of the connection. */
  async close(): Promise<void> {
    this.toolEnded = true;
    const held = await this.taking?.catch(() => undefined);
    if (!held) return;
    await this.inTime(() => held.rollBack()).catch(() => {});
    held.giveBack();
  }

  private take(database: Database): Promise<GatedConnection> {
    this.taking ??= GatedConnection.take(database).then(
      (held) => {
        this.held = held;
        return held;
      },
      (error) => {
        this.taking = undefined;
        throw error;
      },
    );
    return this.taking;
  }

  private refuse(reason: string): Error {
    this.refusal ??= reason;
    return new Error(`writewatch: ${reason}`);
  }

  /** One at a time, since a statement and its savepoint must not be parted. */
  private inTurn<T>(work: () => T | Promise<T>): Promise<T> {
    const done = this.queue.then(work);
    this.queue = done.catch(() => {});
    return done;
  }

  /** A cursor that the tool left open, or a network that has gone quiet, would hold the call's locks for ever. */
  private async inTime<T>(work: () => T | Promise<T>): Promise<T> {
    const done = this.inTurn(work).then((value) => ({ value }));
    const answer = await orAfter(2 * this.options.timeoutMs, undefined, done);
    if (answer) return answer.value;
    const error = this.refuse("The database did not answer the gate in time.");
    this.held?.cut(error);
    throw error;
  }

  private fromTool(user: object, request: Request): Promise<unknown> {
    const { held } = this;
    if (!held || this.toolEnded) {
      return Promise.reject(
        new Error("writewatch: a query came after its gated call had ended. Await it in the tool."),
      );
    }
    return this.inTurn(async () => {
      const text = textOf(request);
      const pieces = piecesOf(text);
      await this.begin(held, pieces?.[0]?.control?.isolation);
      if (this.state === "ungated") return send(held.client, request);
      if (!pieces) throw this.refuse("A query may end the transaction after a string that holds a backslash.");
      if (!pieces.some(({ control }) => control))
        return this.guarded(held, user, !onlyReads(text), () => send(held.client, request));
      if (isSubmittable(request.config)) throw this.refuse("A query object began or ended a transaction.");
      const results: unknown[] = [];
      for (const { text, control } of pieces) {
        const config = typeof request.config === "string" ? text : { ...request.config, text };
        const part = (): Promise<unknown> => send(held.client, { ...request, config });
        results.push(await (control ? this.control(held, user, control) : this.guarded(held, user, true, part)));
      }
      return results.length === 1 ? results[0] : results.flat();
    });
  }

  private guarded<T>(held: GatedConnection, user: object, mayWrite: boolean, work: () => Promise<T>): Promise<T> {
    if (held.lost) throw held.lost;
    if (this.state === "ungated") throw new Error("the gate is not open");
    // From here on, each statement would commit by itself.
    if (!held.inTransaction) throw this.refuse("The call ended the gate's transaction.");
    this.state = "used";
    return (this.savepoints as Savepoints).statement(user, mayWrite, work);
  }

  private async control(held: GatedConnection, user: object, control: Control): Promise<object> {
    const { isolation } = control;
    if (isolation && LEVELS.indexOf(isolation) > LEVELS.indexOf(this.isolation ?? "read committed")) {
      if (this.state === "used") {
        throw this.refuse(
          `The call asked for ${isolation} after its first query. Give the tool the option \`isolation\`.`,
        );
      }
      this.state = "new";
      this.isolation = isolation;
      await this.begin(held);
      await this.savepoints?.restart();
    }
    const command = await (this.savepoints as Savepoints).control(user, control);
    return { command, rowCount: null, oid: null, rows: [], fields: [] };
  }

  private async begin(held: GatedConnection, asked?: Isolation): Promise<void> {
    if (this.refusal) throw this.refuse(this.refusal);
    if (this.state !== "new") return;
    this.isolation ??= asked;
    const obstacle = await held.begin(this.isolation).then(
      (began) => (began ? undefined : "The call began inside a transaction of the application's."),
      async (error) => {
        await held.rollBack();
        if (!NOT_SET_UP.test(String(propertyOf(error, "code")))) throw error;
        return `The database is not set up for the gate (${errorText(error)}). Give its source \`gate: true\`, and run \`writewatch setup --apply\`.`;
      },
    );
    if (obstacle && !this.options.lenient) throw this.refuse(obstacle);
    this.bypassed ||= obstacle !== undefined;
    this.state = obstacle ? "ungated" : "begun";
    this.savepoints ??= new Savepoints((sql) => held.execute(sql));
  }
}
