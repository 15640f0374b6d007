import kafkajs from "kafkajs";
import { type ClientOptions, openClient, withDeadline } from "./client.js";
import type { KafkaConnection } from "./settings.js";

/** A broker's default limit of 1 MB is on a whole batch, not on each message. */
export const BATCH_BYTES = 900_000;
const RECORD_OVERHEAD_BYTES = 32;

export interface Outgoing {
  key?: Buffer | string | null;
  value: Buffer | string | null;
  headers?: Record<string, Buffer | string | (Buffer | string)[] | undefined>;
}

export interface Producer {
  /** Resolves once all in-sync replicas have the messages, and gives those that were refused as too large. */
  send<T extends Outgoing>(topic: string, messages: T[]): Promise<T[]>;
  close(): Promise<void>;
}

/** Connects at the first send, and again whenever it has to. */
export function openProducer(connection: KafkaConnection, options: ClientOptions & { timeoutMs: number }): Producer {
  const client = openClient(connection, options);
  const producer = client.kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  let connecting: Promise<void> | undefined;

  async function sendBatch<T extends Outgoing>(topic: string, messages: T[]): Promise<T[]> {
    try {
      connecting ??= producer.connect().finally(() => {
        connecting = undefined;
      });
      const batch = { topic, messages, acks: -1, compression: kafkajs.CompressionTypes.GZIP };
      await withDeadline(
        connecting.then(() => producer.send(batch)),
        options.timeoutMs,
      );
      return [];
    } catch (error) {
      if (!isTooLarge(error)) throw error;
      if (messages.length === 1) return messages;
      const half = messages.length >> 1;
      return [...(await sendBatch(topic, messages.slice(0, half))), ...(await sendBatch(topic, messages.slice(half)))];
    }
  }

  return {
    async send<T extends Outgoing>(topic: string, messages: T[]) {
      const refused: T[] = [];
      for (const batch of batchesOf(messages)) refused.push(...(await sendBatch(topic, batch)));
      return refused;
    },
    close: () => client.close(producer.disconnect()),
  };
}

function* batchesOf<T extends Outgoing>(messages: T[]): Generator<T[]> {
  let batch: T[] = [];
  let bytes = 0;
  for (const message of messages) {
    const size = Buffer.byteLength(message.value ?? "") + (message.key?.length ?? 0) + RECORD_OVERHEAD_BYTES;
    if (batch.length > 0 && bytes + size > BATCH_BYTES) {
      yield batch;
      batch = [];
      bytes = 0;
    }
    batch.push(message);
    bytes += size;
  }
  if (batch.length > 0) yield batch;
}

function isTooLarge(error: unknown): boolean {
  const { type, cause } = error as { type?: string; cause?: unknown };
  return type === "MESSAGE_TOO_LARGE" || type === "RECORD_LIST_TOO_LARGE" || (!!cause && isTooLarge(cause));
}
