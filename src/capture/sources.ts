import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { ColumnTypes } from "../model/column-type.js";
import type { ScopeKind } from "../model/scope.js";
import type { Redactor } from "../redaction/redact.js";
import { connectPostgres, type Db, type Sql } from "../store/db.js";
import type { SourceHealth } from "./health.js";
import { type LookupAnswer, type LookupQuery, lookUp } from "./lookup.js";
import { SourceSettings, type Watch } from "./settings.js";
import { applySetUp } from "./setup.js";
import { gapsOf, Source } from "./source.js";
import { forgetSource } from "./sql/sources.js";

export interface SourceView {
  /** Tables whose every marked write is seen, named as changes name them. */
  tables: string[];
  /** When each of them was set up. A run that began earlier may have written to it unseen. */
  watchedSinceMs?: Record<string, number>;
  /** Times in which changes may have been lost, and the time before capture began. */
  gaps: { fromMs: number; toMs: number; reason: string }[];
  /**
   * Times in which a table should have been watched and was not. One with no `toMs` is not over.
   * Tables that the settings leave out are not here.
   */
  unwatched: { table: string; fromMs: number; toMs?: number; reason: string }[];
  /** By table, the columns that it has lost to a rename or a drop since capture began. */
  lostColumns: Record<string, string[]>;
  /** Tables that were once set up, and whose name no table has any more. */
  lostTables: string[];
  /** The types of every table that the settings select. */
  columns: ColumnTypes;
}

/** The watched databases, as any node sees them, whichever node is capturing. */
export interface Sources {
  /** The sources that an agent's runs wait for. */
  namesFor(kind: ScopeKind, agent: string): string[];
  /** True once every commit made before this call is in the store. False if that takes longer or fails. Never throws. */
  fence(source: string, timeoutMs: number): Promise<boolean>;
  view(source: string): Promise<SourceView>;
  /** Redacted rows as of each run's start or end, in the order asked. Throws when a later try may do better. */
  lookup(queries: LookupQuery[]): Promise<LookupAnswer[]>;
  health(): Promise<SourceHealth[]>;
  /** The databases that production runs write to, for reading their tables. */
  databases(): Pick<Source, "catalog" | "database">[];
  /** Starts capture of a database in this process, by triggers, and sets it up first: the demo's, the canary's. */
  attach(
    name: string,
    database: Db,
    options: { canary: boolean; gate?: boolean },
  ): Promise<{ detach(): Promise<void> }>;
  /** Runs set-up with the source's own role, and resolves once its new tables are captured: the canary's schemas. */
  watchNewTables(source: string): Promise<void>;
  stop(): Promise<void>;
}

export interface CaptureOptions {
  settings: SourceSettings[];
  db: Db;
  log: Logger;
  redactor: Redactor;
  /** The tables that rules look up. A canary source keeps a journal of all its tables. */
  journalTables(): string[];
  /** Marked changes were stored. */
  onChanges(): void;
  /** A database has lost commits of this time or later that were stored already. It runs in the commit of the gap. */
  onLostCommits?(tx: Sql, sinceMs: number): Promise<void>;
}

/** Start-up waits this long for capture to begin, so that the first runs are covered. */
const START_WAIT_MS = 5000;
const POOL_SIZE = 5;
/** A connection that hangs must not hold up fences for ever. */
const QUERY_TIMEOUT_MS = 60_000;

export async function startCapture(options: CaptureOptions): Promise<Sources> {
  const sources = new Map<string, Source>();
  const pools = options.settings.map((settings) => {
    const { url } = settings;
    const pool = connectPostgres(`${url}${url.includes("?") ? "&" : "?"}query_timeout=${QUERY_TIMEOUT_MS}`, POOL_SIZE);
    sources.set(settings.name, new Source(settings, pool, options));
    return pool;
  });
  const all = (): Source[] => [...sources.values()];
  await Promise.race([Promise.all(all().map(({ holder }) => holder.tried)), sleep(START_WAIT_MS, 0, { ref: false })]);

  return {
    namesFor: (kind, agent) =>
      all()
        .map(({ settings }) => settings)
        .filter(({ canary, agents }) => canary === (kind === "canary") && (agents?.includes(agent) ?? true))
        .map(({ name }) => name),
    fence: async (name, timeoutMs) => sources.get(name)?.catchUp(timeoutMs) ?? false,
    view: async (name) =>
      sources.get(name)?.view() ?? {
        tables: [],
        gaps: gapsOf(name, undefined),
        unwatched: [],
        lostColumns: {},
        lostTables: [],
        columns: {},
      },
    lookup: (queries) => lookUp(queries, sources, options),
    health: () => Promise.all(all().map((source) => source.health())),
    databases: () => all().filter(({ settings }) => !settings.canary),
    async watchNewTables(name) {
      const source = sources.get(name);
      if (!source) throw new Error(`there is no source named ${name}`);
      await source.watchNewTables();
    },
    async attach(name, database, { canary, gate }) {
      if (sources.has(name)) throw new Error(`there is already a source named ${name}`);
      if (database.embedded && database === options.db) throw new Error("the embedded store cannot watch itself");
      const watch: Watch = SourceSettings.omit({ url: true }).parse({ name, mode: "triggers", canary, gate });
      await applySetUp(watch, database);
      const source = new Source(watch, database, options);
      sources.set(name, source);
      await source.holder.tried;
      return {
        async detach() {
          if (!sources.delete(name)) return;
          await source.stop();
          if (canary) await forgetSource(options.db, name);
        },
      };
    },
    async stop() {
      const stopping = all();
      sources.clear();
      await Promise.all(stopping.map((source) => source.stop()));
      await Promise.all(pools.splice(0).map((pool) => pool.close()));
    },
  };
}
