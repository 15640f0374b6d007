import type { Batch, KafkaMessage } from "kafkajs";
import type { Outgoing, Producer } from "../../kafka/producer.js";

const MAX_REASON_CHARACTERS = 500;

/** Why each message was refused. */
export type Refusals = Map<KafkaMessage, string>;

/**
 * Copies refused messages to the dead-letter topic, unredacted. One that is too large for that topic goes as
 * its reason and its place alone, since it would otherwise hold up its partition for ever.
 */
export async function sendDeadLetters(
  producer: Producer,
  topic: string,
  origin: Pick<Batch, "topic" | "partition">,
  refusals: Refusals,
): Promise<void> {
  const letters = [...refusals].map(([message, reason]) => {
    const label = {
      "writewatch-reason": reason.slice(0, MAX_REASON_CHARACTERS),
      "writewatch-topic": origin.topic,
      "writewatch-partition": String(origin.partition),
      "writewatch-offset": message.offset,
    };
    return { key: message.key, value: message.value, headers: { ...message.headers, ...label }, label };
  });
  const notes: Outgoing[] = (await producer.send(topic, letters)).map(({ label, value }) => ({
    value: null,
    headers: { ...label, "writewatch-omitted-bytes": String(value?.length ?? 0) },
  }));
  if ((await producer.send(topic, notes)).length > 0) throw new Error("its max.message.bytes is too small");
}
