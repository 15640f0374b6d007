// One replication connection, as a queue of raw messages with back-pressure.
import pg from "pg";
import { LogicalReplicationService } from "pg-logical-replication";
import { TEXT_SETTINGS } from "../engine/postgres/values.js";
import { messageOf } from "../lib/errors.js";
import { tryWays, waysToConnect } from "../store/tls.js";

const MAX_QUEUED_BYTES = 1024 * 1024;
const STATUS_EVERY_MS = 5000;
/** Longer than the server takes to answer while it decodes a large transaction. */
const MAX_SILENCE_MS = 90_000;

const DIRECT_CONNECTION =
  "a pooler seems to be in the way of replication. Give the source a direct connection to Postgres, or use `mode: triggers`";

export interface Replication {
  /** Waits for pgoutput messages. A bigint is how far the server has sent, where it wants to hear of progress. */
  next(): Promise<(Buffer | bigint)[]>;
  /** Lets the server forget all before this position. */
  acknowledge(lsn: bigint): void;
  close(): Promise<void>;
}

export interface ReplicationOptions {
  way: pg.ClientConfig;
  slot: string;
  publication: string;
  applicationName: string;
  from: bigint;
  /** The one that `from` is a position on. */
  timeline: number;
  signal: AbortSignal;
}

const formatLsn = (lsn: bigint): string => `${(lsn >> 32n).toString(16)}/${(lsn & 0xffffffffn).toString(16)}`;
export const parseLsn = (text: string): bigint =>
  text.split("/").reduce((lsn, half) => (lsn << 32n) | BigInt(`0x${half}`), 0n);

/** Finds how a replication connection to this URL opens, with TLS or without. */
export async function replicationWay(url: string): Promise<pg.ClientConfig> {
  return (await runCommand(url, "IDENTIFY_SYSTEM")).way;
}

export async function replicationCommand<Row>(url: string, command: string): Promise<Row[]> {
  return (await runCommand(url, command).catch((error) => Promise.reject(explain(error)))).rows as Row[];
}

function runCommand(url: string, command: string): Promise<{ way: pg.ClientConfig; rows: unknown[] }> {
  return tryWays(waysToConnect(url), async (way) => {
    const config = { ...way, connectionTimeoutMillis: 10_000, replication: "database" };
    const client = new pg.Client({ ...config, query_timeout: 10_000 }).on("error", () => {});
    try {
      await client.connect();
      return { way: config, rows: (await client.query(command)).rows };
    } finally {
      await client.end();
    }
  });
}

export function openReplication({
  way,
  slot,
  publication,
  applicationName,
  from,
  timeline,
  signal,
}: ReplicationOptions): Replication {
  // Left to itself, the library acknowledges what it has only received.
  const service = new LogicalReplicationService(
    { ...way, keepAlive: true },
    { acknowledge: { auto: false, timeoutSeconds: 0 } },
  );
  let queue: (Buffer | bigint)[] = [];
  let queuedBytes = 0;
  let socket: pg.Connection["stream"] | undefined;
  let closed = false;
  let acknowledged = from;
  let heardAtMs = Date.now();
  let failure: unknown;
  let wake = (): void => {};

  const fail = (error: unknown): void => {
    failure ??= error;
    wake();
  };
  const abort = (): void => fail(signal.reason);
  // The library adds one, which would lose a transaction that begins at that very byte.
  const sendStatus = (ping: boolean): void => void service.acknowledge(formatLsn(acknowledged - 1n), ping);

  const plugin = {
    name: "pgoutput",
    options: {},
    parse(message: Buffer): void {
      // The driver uses its buffer again.
      queue.push(Buffer.from(message));
      queuedBytes += message.length;
      if (queuedBytes > MAX_QUEUED_BYTES) socket?.pause();
      wake();
    },
    async start(client: pg.Client): Promise<unknown> {
      socket = client.connection.stream;
      if (closed) return client.end();
      // SQL_ASCII asks for the bytes as they are stored. The server would stop for good at one that it cannot convert.
      const settings = [...TEXT_SETTINGS, "client_encoding = 'SQL_ASCII'", `application_name = '${applicationName}'`];
      await client.query(settings.map((setting) => `SET ${setting}`).join(";"));
      const [server] = (await client.query("IDENTIFY_SYSTEM")).rows;
      if (Number(server.timeline) !== timeline) throw new Error("the database has just failed over");
      const options = `proto_version '1', publication_names '${publication}', messages 'true'`;
      return client.query(`START_REPLICATION SLOT "${slot}" LOGICAL ${formatLsn(from)} (${options})`);
    },
  };
  service.on("error", fail);
  service.on("heartbeat", (lsn: string, _time: number, wantsReply: boolean) => {
    heardAtMs = Date.now();
    if (!wantsReply) return;
    queue.push(parseLsn(lsn));
    wake();
  });
  service.subscribe(plugin, slot).then(() => fail(new Error("the server ended replication")), fail);
  signal.addEventListener("abort", abort);
  if (signal.aborted) abort();
  const timer = setInterval(() => {
    if (queue.length === 0 && Date.now() - heardAtMs > MAX_SILENCE_MS) fail(new Error("the server has gone silent"));
    sendStatus(true);
  }, STATUS_EVERY_MS);

  return {
    async next() {
      while (queue.length === 0 && !failure) await new Promise<void>((resolve) => (wake = resolve));
      // What came before the failure shows which transaction the server failed in.
      if (failure && (queue.length === 0 || signal.aborted)) throw explain(failure);
      const messages = queue;
      queue = [];
      queuedBytes = 0;
      heardAtMs = Date.now();
      socket?.resume();
      return messages;
    },
    acknowledge(lsn) {
      acknowledged = lsn;
      sendStatus(false);
    },
    async close() {
      closed = true;
      clearInterval(timer);
      signal.removeEventListener("abort", abort);
      if (socket) await service.stop();
    },
  };
}

/** A pooler refuses the `replication` parameter, or drops it so that the server does not know the command. */
export function explain(error: unknown): unknown {
  const pooled = /startup parameter.*replication|syntax error.*(IDENTIFY_SYSTEM|TIMELINE_HISTORY)/.test(
    messageOf(error),
  );
  return pooled ? new Error(DIRECT_CONNECTION, { cause: error }) : error;
}
