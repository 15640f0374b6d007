import type { Monitor, Part } from "../service/monitor.js";

export async function startCanary(_monitor: Monitor): Promise<Part> {
  return { stop: async () => {} };
}
