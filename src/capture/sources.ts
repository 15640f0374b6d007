import type { Logger } from "pino";
import type { Redactor } from "../audit/redact.js";
import type { RunChange } from "../model/change.js";
import type { Lookup, LookupRequest } from "../model/evidence.js";
import type { ScopeKind } from "../model/scope.js";
import type { Db } from "../store/db.js";
import type { SourceSettings } from "./settings.js";

export interface SourceView {
  /** Tables whose every marked write is seen, named as changes name them. */
  tables: string[];
  /** Times in which changes may have been lost, and the time before capture began. */
  gaps: { fromMs: number; toMs: number; reason: string }[];
}

export interface LookupQuery {
  /** Its table is named as changes name it. */
  request: LookupRequest;
  /** The sources that the run may have used. */
  sources: string[];
  run: { startMs: number; endMs: number; changes: RunChange[] };
}

export interface SourceHealth {
  name: string;
  mode: "wal" | "triggers";
  canary: boolean;
  /** What is wrong, with its fix. */
  problem?: string;
  /** How far the stored watermark is behind. */
  lagMs?: number;
  retainedWalBytes?: number;
  lastGap?: { fromMs: number; toMs: number; reason: string };
}

/** The watched databases, as any node sees them, whichever node is capturing. */
export interface Sources {
  /** The sources that an agent's runs wait for. */
  namesFor(kind: ScopeKind, agent: string): string[];
  /** True once every commit made before this call is in the store. False if that takes longer. Never throws. */
  fence(source: string, timeoutMs: number): Promise<boolean>;
  view(source: string): Promise<SourceView>;
  /** Redacted rows as of each run's start or end, in the order asked. Throws when a later try may do better. */
  lookup(queries: LookupQuery[]): Promise<Lookup[]>;
  health(): Promise<SourceHealth[]>;
  /** Starts capture of a database in this process, by triggers, and sets it up first: the demo's, the canary's. */
  attach(name: string, database: Db, options: { canary: boolean }): Promise<{ detach(): Promise<void> }>;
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
}

export async function startCapture(_options: CaptureOptions): Promise<Sources> {
  return {
    namesFor: () => [],
    fence: async () => false,
    view: async () => ({ tables: [], gaps: [] }),
    lookup: async (queries) => queries.map(({ request }) => ({ ...request, error: "no source watches this table" })),
    health: async () => [],
    attach: () => Promise.reject(new Error("capture is not built yet")),
    stop: async () => {},
  };
}
