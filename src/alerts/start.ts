import type { Monitor, Part } from "../service/monitor.js";

/** Sends messages to the verdicts topic, and resolves once the broker has them. */
export type Publish = (messages: { key: string; value: string }[]) => Promise<void>;

export async function startAlerts(_monitor: Monitor, _publish?: Publish): Promise<Part & { wake(): void }> {
  return { stop: async () => {}, wake() {} };
}
