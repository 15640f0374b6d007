// One watched database, as this node sees it.

import { coalesce } from "../lib/concurrency.js";
import { messageOf } from "../lib/errors.js";
import type { ColumnTypes } from "../model/column-type.js";
import type { Db } from "../store/db.js";
import { type Catalog, type CatalogReader, catalogReader } from "./catalog.js";
import { readColumnTypes } from "./column-types.js";
import { NOW_MS } from "./feed.js";
import { Fence } from "./fence.js";
import { gapBeforeCapture, type Holder, startHolder } from "./holder.js";
import { slotName } from "./names.js";
import type { SourceSettings, Watch } from "./settings.js";
import { applySetUp } from "./setup.js";
import { readSlot } from "./slot.js";
import type { CaptureOptions, SourceHealth, SourceView } from "./sources.js";
import { type Gap, readSource, type SourceState } from "./sql/sources.js";
import { triggerFeed } from "./trigger-log.js";
import { walFeed } from "./wal.js";

const WATCH_TIMEOUT_MS = 60_000;

export class Source {
  readonly catalog: CatalogReader;
  readonly state: () => Promise<SourceState | undefined>;
  readonly fence: Fence;
  readonly holder: Holder;
  readonly #setUp: () => Promise<unknown>;
  readonly #columns = new WeakMap<Catalog, ColumnTypes>();
  #fencedCatalog: Catalog | undefined;

  /** A database in this process has no URL. */
  constructor(
    readonly settings: Watch | SourceSettings,
    readonly database: Db,
    options: CaptureOptions,
  ) {
    this.catalog = catalogReader(database, settings);
    this.state = coalesce(() => readSource(options.db, settings.name));
    this.#setUp = coalesce(() => applySetUp(settings, database));
    const feed =
      "url" in settings && settings.mode === "wal"
        ? walFeed(settings, database, this.catalog)
        : triggerFeed(settings, database, this.catalog);
    this.fence = new Fence(feed.heartbeat, async () =>
      this.holder.holding ? undefined : (await this.state())?.progress,
    );
    this.holder = startHolder(settings, feed, {
      ...options,
      alone: options.db.embedded || !("url" in settings),
      onWatermark: (watermark) => this.fence.advance(watermark),
    });
  }

  async watchNewTables(): Promise<void> {
    await this.#setUp();
    this.holder.wake();
    if (await this.fence.wait(WATCH_TIMEOUT_MS)) return;
    const { problem = "capture is behind" } = await this.health();
    throw new Error(`source ${this.settings.name}: ${problem}`);
  }

  /** A fence for verdicts. It also notes what is watched, as the database may be gone by the time of `view`. */
  async catchUp(timeoutMs: number): Promise<boolean> {
    if (!(await this.fence.wait(timeoutMs))) return false;
    const catalog = await this.catalog().catch(() => undefined);
    if (!catalog || !(await this.#columnsOf(catalog).catch(() => undefined))) return false;
    this.#fencedCatalog = catalog;
    return true;
  }

  async #columnsOf(catalog: Catalog): Promise<ColumnTypes> {
    const known = this.#columns.get(catalog);
    if (known) return known;
    const tables = [...catalog.tables.values()].filter(({ selected }) => selected);
    const types = await readColumnTypes(
      this.database,
      tables.map(({ root }) => root.oid),
    );
    const columns = Object.fromEntries(tables.map(({ name, root }) => [name, types.get(root.oid) ?? {}]));
    this.#columns.set(catalog, columns);
    return columns;
  }

  async view(): Promise<SourceView> {
    const [catalog, state] = await Promise.all([this.catalog().catch(() => this.#fencedCatalog), this.state()]);
    const watched = [...(catalog?.tables.values() ?? [])].filter((table) => !table.fault);
    return {
      tables: watched.map(({ name }) => name),
      watchedSinceMs: Object.fromEntries(watched.map(({ name, sinceMs }) => [name, sinceMs])),
      gaps: gapsOf(this.settings.name, state),
      unwatched: [...(catalog?.tables.values() ?? [])].flatMap(({ name, selected, fault }) =>
        selected && fault ? [{ table: name, fromMs: 0, reason: `${name} is not watched: ${fault}.` }] : [],
      ),
      lostColumns: {},
      columns: catalog ? await this.#columnsOf(catalog) : {},
    };
  }

  async health(): Promise<SourceHealth> {
    const { name, mode, canary } = this.settings;
    const health: SourceHealth = { name, mode, canary };
    const state = await this.state();
    let nowMs = Date.now();
    try {
      const { tables, databaseOid } = await this.catalog();
      const [clock] = await this.database.query<{ ms: number }>(`SELECT ${NOW_MS} AS ms`);
      nowMs = clock?.ms ?? nowMs;
      if (mode === "wal") {
        health.retainedWalBytes = (await readSlot(this.database, slotName(this.settings, databaseOid)))?.retainedBytes;
      }
      health.unwatched = [...tables.values()].filter((table) => table.selected && table.fault).map(({ name }) => name);
      health.unwatchedTables = health.unwatched.map((table) => ({
        table,
        problem: `${table} is not watched: ${tables.get(table)?.fault}. Run \`writewatch setup --apply\`.`,
      }));
      health.problem = state?.problem ?? undefined;
    } catch (error) {
      health.problem = `cannot read the database: ${messageOf(error)}. Check its URL, or run \`writewatch doctor\``;
    }
    if (state?.progress) health.lagMs = Math.max(0, nowMs - state.progress.atMs);
    health.lastGap = state?.gaps.findLast((gap) => gap.fromMs > 0);
    return health;
  }

  stop(): Promise<void> {
    this.fence.stop();
    return this.holder.stop();
  }
}

export function gapsOf(source: string, state: SourceState | undefined): Gap[] {
  return state?.progress ? state.gaps : [gapBeforeCapture(source, Number.MAX_SAFE_INTEGER)];
}
