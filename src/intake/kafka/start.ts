import type { Logger } from "pino";
import type { Registry } from "prom-client";
import { Counter, Gauge } from "prom-client";
import { openProducer, type Producer } from "../../kafka/producer.js";
import type { Encoding, KafkaSettings } from "../../kafka/settings.js";
import { messageOf } from "../../lib/errors.js";
import type { Part } from "../../lib/loop.js";
import type { Intake } from "../intake.js";
import { registerCodecs } from "./codecs.js";
import { type BatchHandler, startConsumer } from "./consumer.js";
import { sendDeadLetters } from "./dead-letters.js";
import { storeMessages } from "./store-messages.js";

const SEND_TIMEOUT_MS = 10_000;

type Message = { key: string; value: string };

export interface KafkaPart extends Part {
  /** Why this node is not reading its topics. HTTP intake goes on, so that does not make the node unready. */
  problem(): string | undefined;
  publish?(messages: Message[]): Promise<void>;
}

/** What Kafka's part is handed by its node. */
interface KafkaContext {
  intake: Intake;
  log: Logger;
  registry: Registry;
}

/** Reads the settings' topics into the monitor. It returns at once, also while the broker is down. */
export async function startKafka(context: KafkaContext, settings: KafkaSettings): Promise<KafkaPart> {
  registerCodecs();
  const { topics, verdictsTopic } = settings;
  const producer = openProducer(settings, { timeoutMs: SEND_TIMEOUT_MS });
  const consumer =
    topics.length > 0 ? startConsumer(settings, context.log, batchHandler(context, settings, producer)) : undefined;
  const problem = (): string | undefined => consumer?.problem();
  const up: Gauge = new Gauge({
    name: "writewatch_kafka_up",
    help: "Whether this node is reading its topics.",
    registers: consumer ? [context.registry] : [],
    collect: () => up.set(Number(!problem())),
  });
  return {
    problem,
    publish: verdictsTopic === undefined ? undefined : publisher(context, producer, verdictsTopic),
    async stop() {
      await consumer?.stop();
      await producer.close();
    },
  };
}

function batchHandler(context: KafkaContext, settings: KafkaSettings, producer: Producer): BatchHandler {
  const encodings = new Map(settings.topics.map(({ name, encoding }) => [name, encoding]));
  const registers = [context.registry];
  const handled = new Counter({
    name: "writewatch_kafka_messages_total",
    help: "Kafka messages read, by outcome: stored or dead_letter.",
    labelNames: ["topic", "outcome"],
    registers,
  });
  const lag = new Gauge({
    name: "writewatch_kafka_lag_messages",
    help: "Messages behind the last batch that this node stored, as of its fetch.",
    labelNames: ["topic", "partition"],
    registers,
  });
  // From zero, so that a rate sees the first dead letter.
  for (const topic of encodings.keys()) handled.inc({ topic, outcome: "dead_letter" }, 0);

  return {
    onJoin: () => lag.reset(),
    async handle(batch) {
      const { topic, partition, messages } = batch;
      const refusals = await storeMessages(context.intake, encodings.get(topic) as Encoding, messages);
      if (refusals.size > 0) {
        await sendDeadLetters(producer, settings.deadLetterTopic, batch, refusals).catch((cause) => {
          throw new Error(`cannot write to ${settings.deadLetterTopic}: ${messageOf(cause)}`, { cause });
        });
        // A reason may quote the unredacted input, so it stays out of the log.
        const where = { topic, partition, offset: [...refusals.keys()][0]?.offset, count: refusals.size };
        context.log.warn(where, `messages were set aside in ${settings.deadLetterTopic}`);
      }
      handled.inc({ topic, outcome: "stored" }, messages.length - refusals.size);
      handled.inc({ topic, outcome: "dead_letter" }, refusals.size);
      lag.set({ topic, partition }, Number(batch.offsetLag()));
    },
  };
}

function publisher({ log }: KafkaContext, producer: Producer, topic: string): (messages: Message[]) => Promise<void> {
  return async (messages) => {
    // Trying again cannot help a verdict that is too large, and would hold up all that come after it.
    for (const { key } of await producer.send(topic, messages)) {
      log.error({ topic, key }, "a verdict is over the topic's max.message.bytes, and was not published");
    }
  };
}
