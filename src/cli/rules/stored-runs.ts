// Reads stored production runs, newest first: from a running monitor, or from the store itself.
import { existsSync } from "node:fs";
import { apiClient } from "../../lib/api-client.js";
import { InputError } from "../../lib/errors.js";
import { Duration } from "../../lib/time.js";
import { PRODUCTION } from "../../model/scope.js";
import type { Judgement, Outcome } from "../../model/verdict.js";
import { loadSettings } from "../../node/load-settings.js";
import type { SettingFlags } from "../../node/overrides.js";
import { listRuns, payloadsOf } from "../../runs/sql/lists.js";
import { openStore } from "../../store/open.js";

const PAGE = 50;

export interface StoredFlags extends SettingFlags {
  url?: string;
  since?: string;
  agent?: string;
  limit: string;
}

interface Filter {
  from?: Date;
  agent?: string;
}

/** Visits the judgement of each ended run whose evidence is still there. */
export async function visitStoredRuns(flags: StoredFlags, visit: (judgement: Judgement) => void): Promise<void> {
  if (!/^[1-9]\d*$/.test(flags.limit)) throw new InputError("--limit: expected a whole number above 0");
  const ageMs = Duration.optional().safeParse(flags.since);
  if (!ageMs.success) throw new InputError(`--since: ${ageMs.error.issues[0]?.message}`);
  const from = ageMs.data === undefined ? undefined : new Date(Math.max(Date.now() - ageMs.data, 0));
  const filter = { from, agent: flags.agent };
  let [read, gone] = [0, 0];
  for await (const judgement of flags.url ? fromMonitor(flags.url, filter) : fromStore(flags, filter)) {
    if (judgement) visit(judgement);
    else gone++;
    if (++read === Number(flags.limit)) {
      console.error(`Stopped at the newest ${read} runs. --limit reads more.`);
      break;
    }
  }
  if (gone > 0) console.error(`Left out: ${gone} whose evidence has expired or was erased.`);
}

async function* fromMonitor(url: string, { from, agent }: Filter): AsyncGenerator<Judgement | undefined> {
  const api = apiClient(url);
  const evidenceOf = (id: string) =>
    api.get<Judgement>(`/api/v1/runs/${encodeURIComponent(id)}/evidence`).catch((error) => {
      if (error instanceof InputError && / answered (404|410):/.test(error.message)) return undefined;
      throw error;
    });
  const query = new URLSearchParams({
    limit: String(PAGE),
    ...(from && { from: from.toISOString() }),
    ...(agent && { agent }),
  });
  for (;;) {
    const page = await api.get<{ items: { id: string; verdict: Outcome }[]; next: string | null }>(
      `/api/v1/runs?${query}`,
    );
    for (const { id, verdict } of page.items) if (verdict !== "pending") yield await evidenceOf(id);
    if (!page.next) return;
    query.set("cursor", page.next);
  }
}

async function* fromStore(flags: SettingFlags, filter: Filter): AsyncGenerator<Judgement | undefined> {
  const settings = loadSettings(flags);
  if (!settings.storeUrl && !existsSync(settings.dataDir)) {
    throw new InputError(
      `there is no store in ${settings.dataDir}. Name one with --data-dir or --store-url, or a monitor with --url`,
    );
  }
  const db = await openStore(settings);
  try {
    let cursor: string | undefined;
    do {
      const page = await listRuns(db, { scope: PRODUCTION, ...filter, cursor }, PAGE);
      const entryIds = page.flatMap(({ verdict, entryId }) => (verdict === "pending" ? [] : (entryId ?? [])));
      const payloads = await payloadsOf(db, entryIds);
      for (const id of entryIds) yield payloads.has(id) ? JSON.parse(payloads.get(id) as string) : undefined;
      cursor = page[PAGE - 1]?.cursor;
    } while (cursor);
  } finally {
    await db.close();
  }
}
