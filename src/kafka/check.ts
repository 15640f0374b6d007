import { messageOf } from "../lib/errors.js";
import { openClient, withDeadline } from "./client.js";
import type { KafkaSettings } from "./settings.js";

const CHECK_TIMEOUT_MS = 20_000;

export interface KafkaCheck {
  status: "ok" | "warn" | "fail";
  message: string;
}

/** Connects, signs in and looks for each topic of the settings. It creates nothing, and never throws. */
export async function checkKafka(settings: KafkaSettings): Promise<KafkaCheck[]> {
  const brokers = settings.brokers.join(", ");
  let visible: string[];
  try {
    visible = await listTopics(settings);
  } catch (error) {
    return [{ status: "fail", message: `Kafka at ${brokers} cannot be used: ${messageOf(error)}` }];
  }
  const wanted = [...settings.topics.map(({ name }) => name), settings.deadLetterTopic, settings.verdictsTopic];
  return [
    { status: "ok", message: `Kafka at ${brokers} answers` },
    ...wanted
      .filter((topic) => topic !== undefined && !visible.includes(topic))
      .map((topic) => ({
        status: "warn" as const,
        message: `topic ${topic} does not exist, or this user may not see it: create it, unless the broker creates topics at first use`,
      })),
  ];
}

async function listTopics(settings: KafkaSettings): Promise<string[]> {
  const client = openClient(settings);
  const admin = client.kafka.admin();
  try {
    return await withDeadline(admin.connect().then(admin.listTopics), CHECK_TIMEOUT_MS);
  } finally {
    await client.close(admin.disconnect());
  }
}
