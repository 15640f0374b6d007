// A replay into the monitor that runs in this process. It still goes in and out through the node's port.

import type { RuleFile } from "../../engine/rules/rule-set.js";
import { apiClient } from "../../lib/api-client.js";
import { InputError } from "../../lib/errors.js";
import { openCanaryScope } from "../../runs/scopes.js";
import { connectPostgres } from "../../store/db.js";
import type { CanaryContext } from "../context.js";
import { httpSender, kafkaSender, type Target } from "./target.js";

const IN_PROCESS_SOURCE = "canary-scratch";

/** The scratch database is the source with `canary: true`, or else a PGlite that lives as long as the work. */
export async function withOwnTarget<T>(context: CanaryContext, work: (target: Target) => Promise<T>): Promise<T> {
  const { settings, sourceSettings } = context;
  const source = sourceSettings.find(({ canary }) => canary);
  if (source && sourceSettings.some(({ canary, url }) => !canary && sameDatabase(url, source.url))) {
    throw new InputError(`source "${source.name}" is the canary's scratch database, and a production source too`);
  }
  const kafka = settings.via === "kafka" ? kafkaSender(context.kafka) : undefined;
  const scratch = source
    ? connectPostgres(source.url, 4)
    : await (await import("../../store/embedded.js")).openInMemory();
  const [ingest, viewer] = [context.lendToken("ingest"), context.lendToken("viewer")];
  let attached: { detach(): Promise<void> } | undefined;
  try {
    return await work({
      scratch,
      async openScope(rules) {
        if (!source) attached = await context.sources.attach(IN_PROCESS_SOURCE, scratch, { canary: true });
        return prepareScope(context, rules);
      },
      sender: kafka ?? httpSender(context.url(), ingest.token),
      get: apiClient(context.url(), viewer.token).get,
    });
  } finally {
    ingest.revoke();
    viewer.revoke();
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

/** Opens a scope, once the canary's sources have taken up their new tables. */
export async function prepareScope(
  context: CanaryContext,
  rules: Record<string, RuleFile[]>,
): ReturnType<typeof openCanaryScope> {
  for (const { name, canary } of context.sourceSettings) if (canary) await context.sources.watchNewTables(name);
  return openCanaryScope(context.db, rules);
}
