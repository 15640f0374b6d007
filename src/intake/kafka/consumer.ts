import type { Batch, EachBatchPayload, logCreator } from "kafkajs";
import type { Logger } from "pino";
import { openClient } from "../../kafka/client.js";
import type { KafkaSettings } from "../../kafka/settings.js";
import { backoffMs } from "../../lib/backoff.js";
import { pause } from "../../lib/concurrency.js";
import { messageOf } from "../../lib/errors.js";
import type { Part } from "../../lib/loop.js";

const RETRY = { firstMs: 200, maxMs: 5000 };
const STEADY_MS = 30_000;
const REBALANCE_TIMEOUT_MS = 30_000;
const CONCURRENT_PARTITIONS = 3;

export interface BatchHandler {
  /** The batch's offsets are committed once this resolves. If it throws, it is called again with the same batch. */
  handle(batch: Batch): Promise<void>;
  /** The group has shared out its partitions anew. */
  onJoin(): void;
}

/** Keeps this node in the consumer group until stopped, whatever happens to the broker or to the handler. */
export function startConsumer(
  settings: KafkaSettings,
  log: Logger,
  handler: BatchHandler,
): Part & { problem(): string | undefined } {
  const topics = settings.topics.map(({ name }) => name);
  const heartbeatMs = Math.min(1000, settings.sessionTimeout / 4);
  const stopping = new AbortController();
  const stuck = new Map<Batch, string>();
  let problem: string | undefined = "the consumer has not joined its group yet";
  let heardAtMs = 0;

  /** Works on a batch for as long as it takes, with heartbeats that keep the group from giving it to another node. */
  async function work({ batch, heartbeat }: EachBatchPayload, ended: AbortSignal): Promise<void> {
    const rebalancing = new AbortController();
    const timer = setInterval(() => heartbeat().catch((error) => rebalancing.abort(error)), heartbeatMs);
    try {
      for (let attempt = 0; ; attempt++) {
        try {
          return await handler.handle(batch);
        } catch (err) {
          stuck.set(batch, messageOf(err));
          log.error({ err, topic: batch.topic, partition: batch.partition }, "a Kafka batch will be tried again");
        }
        await pause(backoffMs(attempt, RETRY), ended);
        ended.throwIfAborted();
        // KafkaJS rejoins when it is thrown the heartbeat's own error.
        rebalancing.signal.throwIfAborted();
      }
    } finally {
      clearInterval(timer);
      stuck.delete(batch);
    }
  }

  /** One life of a KafkaJS consumer. It restarts itself after some crashes only, so every life gets a new one. */
  async function consumeUntilCrash(): Promise<void> {
    const client = openClient(settings, { logCreator: logTo(log) });
    const consumer = client.kafka.consumer({
      groupId: settings.group,
      sessionTimeout: settings.sessionTimeout,
      rebalanceTimeout: REBALANCE_TIMEOUT_MS,
      heartbeatInterval: heartbeatMs,
      maxWaitTimeInMs: heartbeatMs,
      retry: { retries: 2, restartOnFailure: async () => false },
    });
    const life = new AbortController();
    const ended = new Promise((resolve) => life.signal.addEventListener("abort", resolve));
    const end = (reason: unknown): void => life.abort(reason);
    stopping.signal.addEventListener("abort", end);

    heardAtMs = performance.now();
    const watchdog = setInterval(() => {
      if (silentMs() > 2 * REBALANCE_TIMEOUT_MS + settings.sessionTimeout) end(new Error("the broker is silent"));
    }, settings.sessionTimeout);
    consumer.on(consumer.events.CRASH, ({ payload }) => end(payload.error));
    consumer.on(consumer.events.HEARTBEAT, () => {
      heardAtMs = performance.now();
    });
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
      // A join that was under way at the end would leave a consumer that nothing stops.
      if (life.signal.aborted) return void setImmediate(() => consumer.disconnect().catch(() => {}));
      heardAtMs = performance.now();
      problem = undefined;
      handler.onJoin();
      log.info({ partitions: payload.memberAssignment }, "joined the Kafka consumer group");
    });

    (async () => {
      await consumer.connect();
      await consumer.subscribe({ topics, fromBeginning: true }).catch((cause) => {
        throw new Error(`cannot subscribe to ${topics.join(", ")}: ${messageOf(cause)}`, { cause });
      });
      life.signal.throwIfAborted();
      await consumer.run({
        partitionsConsumedConcurrently: CONCURRENT_PARTITIONS,
        eachBatch: (payload) => work(payload, life.signal),
      });
    })().catch(end);

    await ended;
    problem = stopping.signal.aborted ? "the consumer is stopping" : messageOf(life.signal.reason);
    stopping.signal.removeEventListener("abort", end);
    clearInterval(watchdog);
    await client.close(consumer.disconnect());
  }

  const silentMs = (): number => performance.now() - heardAtMs;

  const running = (async () => {
    for (let failures = 0; !stopping.signal.aborted; failures++) {
      const startMs = performance.now();
      await consumeUntilCrash().catch((error) => {
        problem = messageOf(error);
      });
      if (!stopping.signal.aborted) log.error({ reason: problem }, "the Kafka consumer is down, and will start again");
      // A join alone does not reset the backoff, as a consumer that joins and crashes makes the whole group rebalance.
      if (performance.now() - startMs > STEADY_MS) failures = 0;
      await pause(backoffMs(failures, RETRY), stopping.signal);
    }
  })();

  return {
    problem() {
      const silent = silentMs() > REBALANCE_TIMEOUT_MS + settings.sessionTimeout ? "the broker is silent" : undefined;
      const reason = problem ?? silent ?? [...stuck.values()][0];
      return reason && `kafka: ${reason}`;
    },
    stop() {
      stopping.abort();
      return running;
    },
  };
}

/** KafkaJS logs every retry as an error. Only its group's lines, such as an offset lost to retention, are news. */
function logTo(log: Logger): logCreator {
  return () =>
    ({ namespace, log: { message, topic, partition } }) =>
      log[namespace === "ConsumerGroup" ? "warn" : "debug"]({ topic, partition }, `kafkajs: ${message}`);
}
