import type { Publish } from "../alerts/start.js";
import type { Monitor, Part } from "../service/monitor.js";
import type { KafkaSettings } from "./settings.js";

export async function startKafka(_monitor: Monitor, _settings: KafkaSettings): Promise<Part & { publish?: Publish }> {
  return { stop: async () => {} };
}
