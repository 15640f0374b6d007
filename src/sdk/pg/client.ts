// Sends a call's marker down a pg client's connection, ahead of its write and with no round trip of its own.
// In the extended protocol both precede one Sync, and in the simple one they share one text: either way they are
// one transaction, with or without BEGIN. The marker's replies are held back from the query.
import { AsyncResource } from "node:async_hooks";
import type { EventEmitter } from "node:events";
import { ambient, type CallState, currentMarker, OUTSIDE_ANY_CALL } from "../context.js";
import { guardedMarkerStatement, MarkerState, markerStatement, unlessItCommits } from "./marker.js";
import { beginsQueuedTransaction, leaveUnmarked, possibleOwners } from "./prisma.js";
import { QueryQueue, type Submitted, surviveCopying } from "./queue.js";
import { blockMayCommit, procedureIn, type Statement, statementsOf } from "./statements.js";
import { checkVersion } from "./version.js";

interface Connection extends EventEmitter {
  query(text: string): void;
  parse(statement: { text: string; name?: string }): void;
  bind(portal: { statement?: string; values?: unknown[] }): void;
  execute(portal: object): void;
}

type Handler = (message: never, connection: Connection) => void;

/** A pg.Query, a cursor or a COPY stream. */
interface Query extends Submitted {
  submit(connection: Connection): unknown;
  handleRowDescription: Handler;
  handleDataRow: Handler;
  handleCommandComplete: Handler;
  handleReadyForQuery(connection: Connection): void;
  handleError(error: { code?: string; position?: string }, connection: Connection): void;
}

export interface Client {
  connection: Connection;
  pipeline?: boolean;
  query(...params: unknown[]): unknown;
}

/** One query on its way out. */
interface Sending {
  marker: string;
  /** The places of the markers among the statements that the server will answer. */
  markerPlaces: number[];
  /** Where markers went into the text, in characters, and their length. */
  insertions: { at: number; length: number }[];
  /** The extended protocol's one statement has been looked at. */
  seen: boolean;
  loneProcedure: boolean;
  skipMarker: boolean;
  /** The calls that it may belong to, where that is in doubt. */
  possibleOwners: CallState[];
  /** The markers have been answered, so an error is the query's own. */
  pastMarkers: boolean;
}

const INVALID_TRANSACTION_TERMINATION = "2D000";
const DIVISION_BY_ZERO = "22012";

const watched = new WeakSet<object>();

export function markClient(client: Client): void {
  if (watched.has(client)) return;
  checkVersion(client);
  watched.add(client);
  const { connection } = client;
  const { emit } = connection;
  const queue = new QueryQueue(client);
  const state = new MarkerState();
  const namedStatements = new Map<string, string>();
  let sending: Sending | undefined;
  let [inTransaction, inPrismaTransaction] = [false, false];
  /** Whether every role may emit a marker, so that no SET ROLE can make one fail. */
  let anyoneMayEmit = false;

  // First, because the client's own listener sends the next query.
  connection.prependListener("readyForQuery", ({ status }: { status: string }) => {
    inTransaction = status !== "I";
    inPrismaTransaction &&= inTransaction;
    // In pipeline mode later queries are out already, so this is old news.
    if (!inTransaction && !client.pipeline) state.transactionEnded();
  });
  // Events would run in the context of the call that happened to open the socket.
  connection.emit = (...event) => ambient.run(OUTSIDE_ANY_CALL, () => emit.apply(connection, event));

  function toMark(current: Sending, text: string, statements: Statement[]): Statement[] {
    current.seen = true;
    if (client.pipeline) state.forget();
    current.loneProcedure = !inTransaction && statements.length === 1 && statements[0]?.effect === "procedure";
    // In a pipeline the queries behind it are out already, so it could not be sent again.
    current.skipMarker ||=
      current.loneProcedure && (client.pipeline || blockMayCommit(text.slice(statements[0]?.start)));
    if (
      current.possibleOwners.length > 0 &&
      statements.some(({ effect }) => effect === "write" || effect === "procedure")
    ) {
      current.marker = "";
      leaveUnmarked(current.possibleOwners);
    }
    return current.skipMarker ? [] : statements.filter(({ effect }) => state.needsMarker(effect, current.marker));
  }

  function markerBefore(current: Sending, statement: string, value: string): string {
    const procedure = current.loneProcedure && procedureIn(statement);
    const marker = anyoneMayEmit ? markerStatement(value) : guardedMarkerStatement(value);
    return procedure ? marker + unlessItCommits(procedure) : marker;
  }

  function markPrepared(text: string): void {
    if (!sending || sending.seen) return;
    const [statement] = toMark(sending, text, statementsOf(text));
    if (!statement) return;
    sending.markerPlaces.push(0);
    connection.parse({ text: markerBefore(sending, text.slice(statement.start), "$1") });
    connection.bind({ values: [sending.marker] });
    connection.execute({});
  }

  const marking = withMethods(connection, {
    parse(statement) {
      // A named statement is marked when it is bound: pg takes any ParseComplete as proof that it has been prepared.
      if (statement.name) namedStatements.set(statement.name, String(statement.text ?? ""));
      else markPrepared(String(statement.text ?? ""));
      connection.parse(statement);
    },
    bind(portal) {
      // One that was prepared before the client was wrapped may be anything.
      if (portal.statement) markPrepared(namedStatements.get(portal.statement) ?? "EXECUTE");
      connection.bind(portal);
    },
    query(text) {
      if (!sending || typeof text !== "string") return connection.query(text);
      const statements = statementsOf(text);
      let [marked, from, at] = ["", 0, 0];
      for (const statement of toMark(sending, text, statements)) {
        const marker = `${markerBefore(sending, text.slice(statement.start), `'${sending.marker}'`)}; `;
        const before = text.slice(from, statement.start);
        at += [...before].length;
        sending.markerPlaces.push(statements.indexOf(statement) + sending.markerPlaces.length);
        sending.insertions.push({ at, length: marker.length });
        marked += before + marker;
        from = statement.start;
      }
      connection.query(marked + text.slice(from));
    },
  });

  /** Called while the code that made the query is still running. */
  function adopt(item: Query, config: unknown): void {
    watched.add(item);
    const { submit, handleError, handleReadyForQuery } = item;
    const [marker, call, caller] = [currentMarker(), ambient.getStore()?.call, new AsyncResource("writewatch.query")];
    const begins = beginsQueuedTransaction(config as object);
    const owners = inPrismaTransaction ? possibleOwners() : (ambient.getStore()?.possibleOwners ?? []);
    // One literal: made with a spread, this took 4% of a busy client's time.
    const fresh = (skipMarker: boolean): Sending => ({
      marker,
      skipMarker,
      possibleOwners: owners,
      markerPlaces: [],
      insertions: [],
      seen: false,
      loneProcedure: false,
      pastMarkers: false,
    });
    let own = fresh(false);
    item.submit = () => {
      sending = own;
      inPrismaTransaction ||= begins;
      try {
        return submit.call(item, marking);
      } finally {
        sending = undefined;
        if (own.skipMarker && call) call.missedMarker = true;
      }
    };
    holdBack(
      item,
      () => own,
      (whoMayEmit) => {
        anyoneMayEmit ||= whoMayEmit === "all";
        if (whoMayEmit === "none" && call) call.missedMarker = true;
      },
    );
    item.handleReadyForQuery = (target) => {
      queue.ended(item);
      caller.runInAsyncScope(handleReadyForQuery, item, target);
    };
    item.handleError = (error, target) => {
      // A procedure that commits cannot share a transaction with the marker. Either the marker saw that coming
      // and failed, or all that the procedure did was rolled back.
      const commits = error.code === (own.pastMarkers ? INVALID_TRANSACTION_TERMINATION : DIVISION_BY_ZERO);
      if (commits && own.loneProcedure && own.markerPlaces.length > 0) {
        own = fresh(true);
        return queue.again(item);
      }
      queue.ended(item);
      if (error.position) error.position = String(positionWithout(own.insertions, Number(error.position)));
      caller.runInAsyncScope(handleError, item, error, target);
    };
    surviveCopying(item);
  }

  client.query = (...params) => {
    const made = queue.make(params);
    if (!made) return queue.refuse(params);
    if (!watched.has(made.item)) adopt(made.item as Query, params[0]);
    const { text, name } = made.item;
    queue.add(made.item, !client.pipeline && mayBeProcedure(text ?? namedStatements.get(name ?? "")));
    return made.answer;
  };
}

const mayBeProcedure = (text: unknown): boolean =>
  typeof text === "string" && /\b(?:call|do)\b/i.test(text) && statementsOf(text)[0]?.effect === "procedure";

/** What a query's `submit` is given in place of the connection, which itself stays as it is. */
function withMethods(connection: Connection, methods: Partial<Connection>): Connection {
  return new Proxy(connection, {
    get: (target, name) => Reflect.get(Object.hasOwn(methods, name) ? methods : target, name),
  });
}

/** Keeps the markers' replies from the query. `onAnswer` gets the value of each one's row. */
function holdBack(item: Query, current: () => Sending, onAnswer: (value: string) => void): void {
  let place = 0;
  for (const name of ["handleRowDescription", "handleDataRow", "handleCommandComplete"] as const) {
    const handle = item[name];
    item[name] = (message, connection) => {
      const sending = current();
      const isMarkers = sending.markerPlaces.includes(place);
      if (name === "handleCommandComplete") place++;
      if (!isMarkers) handle.call(item, message, connection);
      else if (name === "handleDataRow") onAnswer(String((message as { fields: unknown[] }).fields[0]));
      else if (name === "handleCommandComplete") sending.pastMarkers = true;
    };
  }
}

/** An error's position in the text as the application wrote it. */
function positionWithout(insertions: Sending["insertions"], position: number): number {
  return insertions.reduce((left, { at, length }) => (left > at + length ? left - length : left), position);
}
