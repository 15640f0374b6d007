import type { Monitor, Part } from "../service/monitor.js";

export async function startAudit(_monitor: Monitor): Promise<Part> {
  return { stop: async () => {} };
}
