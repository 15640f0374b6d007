// A replay into the monitor that runs in this process. It still goes in and out through the node's port.
import { randomBytes } from "node:crypto";
import { apiClient } from "../../cli/api-client.js";
import { InputError } from "../../model/errors.js";
import { hasLogin } from "../../server/auth-settings.js";
import type { Monitor } from "../../service/monitor.js";
import { connectPostgres } from "../../store/db.js";
import { prepareScope } from "./scope.js";
import { httpSender, kafkaSender, type Target } from "./target.js";

const IN_PROCESS_SOURCE = "canary-scratch";

/** The scratch database is the source with `canary: true`, or else a PGlite that lives as long as the work. */
export async function withOwnTarget<T>(monitor: Monitor, work: (target: Target) => Promise<T>): Promise<T> {
  const { settings } = monitor;
  const source = settings.sources.find(({ canary }) => canary);
  if (source && settings.sources.some(({ canary, url }) => !canary && sameDatabase(url, source.url))) {
    throw new InputError(`source "${source.name}" is the canary's scratch database, and a production source too`);
  }
  const kafka = settings.canary.via === "kafka" ? kafkaSender(settings.kafka) : undefined;
  const scratch = source
    ? connectPostgres(source.url, 4)
    : await (await import("../../store/embedded.js")).openInMemory();
  // These tokens are known to this node alone, and only for as long as the work takes.
  const tokens = (["ingest", "viewer"] as const).map((role) => ({
    name: `canary-${role}`,
    role,
    token: randomBytes(32).toString("hex"),
  }));
  const [ingest, viewer] = tokens;
  if (hasLogin(settings.auth)) settings.auth.tokens = [...settings.auth.tokens, ...tokens];
  let attached: { detach(): Promise<void> } | undefined;
  try {
    return await work({
      scratch,
      async openScope(rules) {
        if (!source) attached = await monitor.sources.attach(IN_PROCESS_SOURCE, scratch, { canary: true });
        return prepareScope(monitor, rules);
      },
      sender: kafka ?? httpSender(monitor.url, ingest?.token),
      get: apiClient(monitor.url, viewer?.token).get,
    });
  } finally {
    settings.auth.tokens = settings.auth.tokens.filter((token) => token !== ingest && token !== viewer);
    await attached?.detach();
    await scratch.close();
  }
}

export function sameDatabase(left: string, right: string): boolean {
  const place = (url: string): string => {
    const at = URL.canParse(url) ? new URL(url) : undefined;
    return at ? `${at.hostname}:${at.port || 5432}${at.pathname}` : url;
  };
  return place(left) === place(right);
}
