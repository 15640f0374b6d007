// Stored production runs as a source, newest first: from a running monitor, or from the store itself.
import { existsSync } from "node:fs";
import { type Catalog, trafficCatalog } from "../../authoring/catalog.js";
import { type LookedUp, type SourcedRun, unanswered } from "../../authoring/try-rules.js";
import { apiClient } from "../../lib/api-client.js";
import { HttpError, InputError, messageOf } from "../../lib/errors.js";
import { Duration } from "../../lib/time.js";
import { PRODUCTION } from "../../model/scope.js";
import type { Judgement, Outcome } from "../../model/verdict.js";
import { loadSettings } from "../../node/load-settings.js";
import { knownTables, knownTools } from "../../runs/known-tools.js";
import { listRuns, payloadsOf } from "../../runs/sql/lists.js";
import { requireJudgement, requireRun } from "../../runs/stored.js";
import { openStore } from "../../store/open.js";
import { countOf } from "./output.js";
import { DEFAULT_LIMIT, type RunSource, type SourceFlags } from "./run-source.js";

const PAGE = 50;

export type StoredFlags = SourceFlags;

interface Filter {
  from?: Date;
  agent?: string;
}

interface Keeper extends Pick<RunSource, "lookUp" | "catalog" | "close"> {
  /** Undefined for a run whose evidence is gone. */
  judgements(filter: Filter): AsyncIterable<Judgement | undefined>;
  judgement(id: string): Promise<Judgement>;
}

export async function openStoredRuns(flags: SourceFlags): Promise<RunSource> {
  const limit = countOf("--limit", flags.limit ?? DEFAULT_LIMIT);
  const ageMs = Duration.optional().safeParse(flags.since);
  if (!ageMs.success) throw new InputError(`--since: ${ageMs.error.issues[0]?.message}`);
  const from = ageMs.data === undefined ? undefined : new Date(Math.max(Date.now() - ageMs.data, 0));
  const keeper = flags.url ? monitorAt(flags.url) : await storeOf(flags);
  const sourced = ({ evidence, verdict }: Judgement): SourcedRun => ({ evidence, stored: verdict });
  return {
    ...keeper,
    run: async (id) => sourced(await keeper.judgement(id)),
    async *runs() {
      let [read, gone] = [0, 0];
      for await (const judgement of keeper.judgements({ from, agent: flags.agent })) {
        if (judgement) yield sourced(judgement);
        else gone++;
        if (++read === limit) {
          console.error(`Stopped at the newest ${read} runs. --limit reads more.`);
          break;
        }
      }
      if (gone > 0) console.error(`Left out: ${gone} whose evidence has expired or was erased.`);
    },
  };
}

/** Visits the verdict and the evidence of each ended run whose evidence is still there. */
export async function visitStoredRuns(
  flags: SourceFlags,
  visit: (judgement: Pick<Judgement, "verdict" | "evidence">) => void,
): Promise<void> {
  const source = await openStoredRuns(flags);
  try {
    for await (const { stored, evidence } of source.runs()) if (stored) visit({ verdict: stored, evidence });
  } finally {
    await source.close();
  }
}

function monitorAt(url: string): Keeper {
  const api = apiClient(url);
  const pathOf = (id: string): string => `/api/v1/runs/${encodeURIComponent(id)}`;
  const judgement = (id: string): Promise<Judgement> => api.get(`${pathOf(id)}/evidence`);
  const ifGone = (error: unknown): undefined => {
    if (!(error instanceof InputError && / answered (404|410):/.test(error.message))) throw error;
  };
  return {
    judgement,
    async *judgements({ from, agent }) {
      const query = new URLSearchParams({
        limit: String(PAGE),
        ...(from && { from: from.toISOString() }),
        ...(agent && { agent }),
      });
      for (;;) {
        const page = await api.get<{ items: { id: string; verdict: Outcome }[]; next: string | null }>(
          `/api/v1/runs?${query}`,
        );
        for (const { id, verdict } of page.items) if (verdict !== "pending") yield await judgement(id).catch(ifGone);
        if (!page.next) return;
        query.set("cursor", page.next);
      }
    },
    lookUp: ({ evidence }, requests) =>
      api
        .post<LookedUp>(`${pathOf(evidence.run.id)}/lookups`, { requests })
        .catch((error) => unanswered(requests, messageOf(error))),
    catalog: () => api.get<Catalog>("/api/v1/catalog"),
    close: async () => {},
  };
}

async function storeOf(flags: SourceFlags): Promise<Keeper> {
  const settings = loadSettings(flags);
  if (!settings.storeUrl && !existsSync(settings.dataDir)) {
    throw new InputError(
      `there is no store in ${settings.dataDir}. Name one with --data-dir or --store-url, a monitor with --url, or a pack with --pack and --runs`,
    );
  }
  const db = await openStore(settings);
  return {
    async judgement(id) {
      try {
        return await requireJudgement(db, await requireRun(db, PRODUCTION, id));
      } catch (error) {
        throw error instanceof HttpError ? new InputError(error.message) : error;
      }
    },
    async *judgements(filter) {
      let cursor: string | undefined;
      do {
        const page = await listRuns(db, { scope: PRODUCTION, ...filter, cursor }, PAGE);
        const entryIds = page.flatMap(({ verdict, entryId }) => (verdict === "pending" ? [] : (entryId ?? [])));
        const payloads = await payloadsOf(db, entryIds);
        for (const id of entryIds) yield payloads.has(id) ? JSON.parse(payloads.get(id) as string) : undefined;
        cursor = page[PAGE - 1]?.cursor;
      } while (cursor);
    },
    lookUp: async (_run, requests) => unanswered(requests, "only a running monitor (--url) can read it"),
    catalog: async () => trafficCatalog(await knownTools(db), await knownTables(db)),
    close: () => db.close(),
  };
}
