// The SDK loads this file, so it imports nothing of the service.
import { createRequire } from "node:module";
import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import kafkajs, { type Kafka, type logCreator } from "kafkajs";
import { saslOptions, tlsOptions } from "./credentials.js";
import type { KafkaConnection } from "./settings.js";

const GOODBYE_MS = 5000;
const KEEP_ALIVE_MS = 60_000;

// KafkaJS 2.2.4 looks at an empty request queue again every millisecond, on every connection.
// A request that has to wait schedules a look by itself, so an empty queue needs none.
const requestQueue = createRequire(import.meta.url)("kafkajs/src/network/requestQueue").prototype;
const scheduleLook = requestQueue.scheduleCheckPendingRequests;
requestQueue.scheduleCheckPendingRequests = function (this: { pending: unknown[] }): void {
  if (this.pending.length > 0) scheduleLook.call(this);
};

export interface Client {
  kafka: Kafka;
  /** Gives `goodbye` a few seconds, then cuts every connection: KafkaJS alone would wait for a silent broker. */
  close(goodbye: Promise<unknown>): Promise<void>;
}

export interface ClientOptions {
  /** KafkaJS's retries cannot be cancelled, so they are few where the caller retries by itself. */
  retries?: number;
  logCreator?: logCreator;
}

export function openClient(connection: KafkaConnection, { retries = 2, logCreator }: ClientOptions = {}): Client {
  const tls = tlsOptions(connection.tls);
  const sockets = new Set<Socket>();
  let closed = false;
  const kafka = new kafkajs.Kafka({
    clientId: "writewatch",
    brokers: connection.brokers,
    sasl: saslOptions(connection.sasl),
    connectionTimeout: 10_000,
    // Each retry moves on to the next broker of the list.
    retry: { retries: retries + connection.brokers.length - 1, initialRetryTime: 150, maxRetryTime: 3000 },
    logLevel: logCreator ? kafkajs.logLevel.WARN : kafkajs.logLevel.NOTHING,
    logCreator,
    socketFactory({ host, port, onConnect }) {
      if (closed) throw new Error("the client is closed");
      const socket = tls
        ? connectTls({ host, port, servername: isIP(host) ? undefined : host, ...tls }, onConnect)
        : connect({ host, port }, onConnect);
      sockets.add(socket);
      socket.once("close", () => sockets.delete(socket));
      return socket.setKeepAlive(true, KEEP_ALIVE_MS).setNoDelay();
    },
  });
  return {
    kafka,
    async close(goodbye) {
      await withDeadline(goodbye, GOODBYE_MS).catch(() => {});
      closed = true;
      for (const socket of sockets) socket.destroy(new Error("the client is closed"));
    },
  };
}

export function withDeadline<T>(work: Promise<T>, limitMs: number): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`Kafka did not answer within ${limitMs / 1000} s`)), limitMs);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
