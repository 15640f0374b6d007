// One watched database, as this node sees it.

import { coalesce } from "../lib/concurrency.js";
import { type Loop, startLoop } from "../lib/loop.js";
import type { Db } from "../store/db.js";
import { type CatalogReader, catalogReader } from "./catalog.js";
import { EVERY_TABLE } from "./feed.js";
import { Fence } from "./fence.js";
import { asGap, healthOf, type SourceHealth } from "./health.js";
import { gapBeforeCapture, type Holder, startHolder } from "./holder.js";
import { inTime } from "./in-time.js";
import { ownName, slotName } from "./names.js";
import type { SourceSettings, Watch } from "./settings.js";
import { applySetUp } from "./setup.js";
import { readSlot } from "./slot.js";
import type { CaptureOptions, SourceView } from "./sources.js";
import { type Gap, readSource, type SourceState } from "./sql/sources.js";
import { reasonOf } from "./survey.js";
import { type Look, surveyor } from "./surveyor.js";
import { triggerFeed } from "./trigger-log.js";
import { walFeed } from "./wal.js";

const WATCH_TIMEOUT_MS = 60_000;
/** A table's gap is known to within this time, and the guard runs this soon after a migration. */
const SURVEY_MS = 1000;

export class Source {
  readonly catalog: CatalogReader;
  readonly state: () => Promise<SourceState | undefined>;
  readonly fence: Fence;
  readonly holder: Holder;
  readonly #setUp: () => Promise<unknown>;
  readonly #survey: () => Promise<Look>;
  readonly #surveying: Loop;
  #lastLook: Look | undefined;

  /** A database in this process has no URL. */
  constructor(
    readonly settings: Watch | SourceSettings,
    readonly database: Db,
    options: CaptureOptions,
  ) {
    this.catalog = catalogReader(database, settings);
    this.state = coalesce(() => readSource(options.db, settings.name));
    this.#setUp = coalesce(() => applySetUp(settings, database));
    this.#survey = surveyor(settings, options.db, database, this.catalog);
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
      onBegin: () => inTime(this.#look()).catch(() => {}),
    });
    // Health reports a source that is down.
    this.#surveying = startLoop("the survey", options.log, SURVEY_MS, () => inTime(this.#patrol()).catch(() => {}));
  }

  async #look(): Promise<Look> {
    this.#lastLook = await this.#survey();
    return this.#lastLook;
  }

  /** The guard comes first, as the application's updates must be mended also while the store is down. */
  async #patrol(): Promise<void> {
    const { holding, failing } = this.holder;
    if (this.settings.canary || !(holding || (failing && this.catalog.latest))) return;
    const { has, tables } = await this.catalog();
    if (has.guard && [...tables.values()].some(({ fault, relations }) => fault && relations.some(({ noted }) => noted)))
      await this.database.script(`SELECT ${ownName(this.settings)}.guard()`).catch(() => {});
    await this.#look();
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
    return (await this.fence.wait(timeoutMs)) && (await this.#look().catch(() => undefined)) !== undefined;
  }

  /** The source as it is or, where it does not answer, as it last was. */
  async #latest(): Promise<Partial<Look> & { error?: unknown }> {
    return inTime(this.#look()).catch(async (error) => ({ ...this.#lastLook, state: await this.state(), error }));
  }

  async view(): Promise<SourceView> {
    const { catalog, tables = [], columns = {}, state } = await this.#latest();
    const watched = [...(catalog?.tables.values() ?? [])].filter((table) => !table.fault);
    return {
      tables: watched.map(({ name }) => name),
      watchedSinceMs: Object.fromEntries(watched.map(({ name, sinceMs }) => [name, sinceMs])),
      gaps: gapsOf(this.settings.name, state),
      unwatched: [
        ...(state?.tableGaps ?? []).flatMap(({ lost: _, ...gap }) => (gap.table === EVERY_TABLE ? [] : [gap])),
        ...tables.flatMap(({ name, lapse }) =>
          lapse ? [{ table: name, fromMs: lapse.fromMs, reason: reasonOf(name, lapse) }] : [],
        ),
      ],
      lostColumns: Object.fromEntries(
        tables.filter(({ lostColumns }) => lostColumns.length > 0).map(({ name, lostColumns }) => [name, lostColumns]),
      ),
      lostTables: tables.filter(({ name }) => !catalog?.tables.has(name)).map(({ name }) => name),
      columns,
    };
  }

  async health(): Promise<SourceHealth> {
    const look = await this.#latest();
    const health = healthOf(this.settings, look);
    if (look.catalog && !look.error && this.settings.mode === "wal") {
      const slot = inTime(readSlot(this.database, slotName(this.settings, look.catalog.databaseOid)));
      health.retainedWalBytes = (await slot.catch(() => undefined))?.retainedBytes;
    }
    return health;
  }

  async stop(): Promise<void> {
    this.fence.stop();
    await Promise.all([this.holder.stop(), this.#surveying.stop()]);
  }
}

/** The times in which changes of any table may have been lost. */
export function gapsOf(source: string, state: SourceState | undefined): Gap[] {
  if (!state?.progress) return [gapBeforeCapture(source, Number.MAX_SAFE_INTEGER)];
  return [...state.gaps, ...state.tableGaps.filter(({ table }) => table === EVERY_TABLE).map(asGap)];
}
